"""The library's end of a warm call."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator

from claude_tmux.caller import Caller
from claude_tmux.codec import Json, decode, encode
from claude_tmux.errors import UsageError
from claude_tmux.options import Options
from claude_tmux.runs import GRACE
from claude_tmux.session.conversation import call_cold
from claude_tmux.waiting import first, in_thread
from claude_tmux.warm import Miss, wire
from claude_tmux.warm.rendezvous import reach


async def call_warm(options: Options, incoming: AsyncIterator[Json], caller: Caller) -> None:
    """`session.call` and then `close`, through the daemon, or in this process if need be."""
    began = time.time()
    try:
        connection = await in_thread(lambda: reach(options))
    except Miss as miss:
        caller.trace(f"miss: {miss}")
        await call_cold(options, incoming, caller)
        return
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=connection.detach()))
    request = {"options": wire.pack_options(options), "began": began, "is_library": True}
    writer.write(wire.frame("call", request))
    try:
        await first(_follow(options, reader, writer, caller), _pass_input(incoming, writer))
    finally:
        # Our hanging up stops the turn, and the daemon's says that it has stopped.
        try:
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                writer.write_eof()
                await asyncio.wait_for(reader.read(), 2 * GRACE)
        finally:
            writer.close()


async def _pass_input(incoming: AsyncIterator[Json], writer: asyncio.StreamWriter) -> None:
    """Returns only by raising."""
    try:
        async for message in incoming:
            writer.write(wire.frame("input", encode(message)))
        writer.write(wire.frame("input", b""))
    except UsageError as error:
        writer.write(wire.frame("input", wire.pack_error(error)))
    await asyncio.Future()


async def _follow(
    options: Options, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, caller: Caller
) -> None:
    while True:
        try:
            kind, value = await wire.read(reader)
        except (EOFError, OSError):
            kind, value = "failed", wire.pack_error(wire.lost())
        match kind:
            case "emit":
                caller.emit(decode(value))
            case "notice":
                caller.notice(value)
            case "trace":
                caller.trace(value)
            case "confirm":
                writer.write(wire.frame("answer", await caller.confirm(value)))
            case "exit" if value is None:
                return
            case _:
                error = wire.unpack_error(value)
                for result in wire.last_words(options, error) if kind == "failed" else ():
                    caller.emit(result)
                raise error
