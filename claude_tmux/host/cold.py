"""Hosting one call: in the caller's own process, or in one that `solo.py` has started for it."""

from __future__ import annotations

import asyncio
import contextlib
from _socket import socket
from collections.abc import AsyncIterator

from claude_tmux.claude.launch import Launch
from claude_tmux.config import Config
from claude_tmux.host import wire
from claude_tmux.host.claim import launch
from claude_tmux.host.connection import Connection
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.lease import Lease
from claude_tmux.server import streams
from claude_tmux.waiting import in_thread


async def serve(connection: socket, booting: Launch | None = None) -> None:
    """Serve the client at the other end of a socket."""
    await serve_streams(*await streams(connection), booting)


async def serve_streams(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, booting: Launch | None
) -> None:
    """Serve a call, and then its run for as long as that is kept."""
    kept: list[HostedRun] = []

    @contextlib.asynccontextmanager
    async def lend(config: Config, client: object) -> AsyncIterator[Lease]:
        started = booting or await in_thread(lambda: launch(config), Launch.close)
        run = await HostedRun.started(config, started)
        try:
            yield Lease(run, is_only=True)
        finally:
            if run.is_kept:
                kept.append(run)
            else:
                await run.dispose()

    with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
        client = Connection((await wire.read(reader))[1], reader, writer)
        await client.serve(lend)
        if kept:
            writer.write_eof()
        else:
            await client.linger()
    for run in kept:
        await run.stay()
        await run.dispose()
