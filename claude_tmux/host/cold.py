"""Hosting one call in the caller's own process."""

from __future__ import annotations

import contextlib
from _socket import socket
from collections.abc import AsyncIterator

from claude_tmux.claude.launch import Launch
from claude_tmux.config import Config
from claude_tmux.host import wire
from claude_tmux.host.claim import launch
from claude_tmux.host.connection import Connection
from claude_tmux.host.lease import Lease
from claude_tmux.runner.run import Run
from claude_tmux.server import streams
from claude_tmux.waiting import in_thread


async def serve(connection: socket, booting: Launch | None = None) -> None:
    """Serve the client at the other end of a socket."""

    @contextlib.asynccontextmanager
    async def lend(config: Config, client: object) -> AsyncIterator[Lease]:
        started = booting or await in_thread(lambda: launch(config), Launch.close)
        run = await Run(config).start(started)
        try:
            yield Lease(run, is_only=True)
        finally:
            await run.close()

    reader, writer = await streams(connection)
    with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
        client = Connection((await wire.read(reader))[1], reader, writer)
        await client.serve(lend)
        await client.linger()
