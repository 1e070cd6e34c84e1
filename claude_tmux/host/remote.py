"""A client's end of a call, on asyncio. The library uses it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from claude_tmux import sockets
from claude_tmux.codec import Json, encode
from claude_tmux.config import Config
from claude_tmux.host import cold, wire
from claude_tmux.host.discovery import host_for
from claude_tmux.protocol.client import Client
from claude_tmux.registry import GRACE
from claude_tmux.server import streams
from claude_tmux.waiting import first, in_thread


async def call(config: Config, incoming: AsyncIterator[Json], client: Client) -> None:
    """Make a call, through the daemon if it is warm and can be, and raise its error."""
    connection, hosting, misses = None, None, list[str]()
    if config.warm or config.keep:
        connection = await in_thread(lambda: host_for(config, misses.append))
    for miss in misses:
        client.notice(miss)
    if connection is None:
        connection, theirs = sockets.pair()
        hosting = asyncio.ensure_future(cold.serve(theirs))
    reader, writer = await streams(connection)
    writer.write(wire.call(config, renders=False))
    try:
        await first(_follow(reader, client), _pass_input(incoming, writer))
    finally:
        # Our hanging up stops the turn, and the host's says that it has stopped.
        with contextlib.closing(writer), contextlib.suppress(OSError):
            writer.write_eof()
            await first(reader.read(), asyncio.sleep(2 * GRACE, b""))
        if hosting:
            await asyncio.wait([hosting])


async def _pass_input(incoming: AsyncIterator[Json], writer: asyncio.StreamWriter) -> None:
    """Returns only by raising."""
    async for message in incoming:
        writer.write(wire.frame("input", encode(message) + b"\n"))
    writer.write(wire.frame("input", b""))
    await asyncio.Future()


async def _follow(reader: asyncio.StreamReader, client: Client) -> None:
    while True:
        try:
            kind, value = await wire.read(reader)
        except (EOFError, OSError):
            raise wire.lost() from None
        if kind == "message":
            client.emit(value)
        elif kind == "notice":
            client.notice(value)
        elif error := value[1]:
            raise wire.unpack_error(error)
        else:
            return
