"""Serving a `Listener` on asyncio."""

from __future__ import annotations

import _socket
import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

from claude_tmux.sockets import Listener
from claude_tmux.waiting import Background, OnFault

LONGEST_LINE = 64 * 1024 * 1024

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Server:
    """Runs `handler` on each connection until `close`. It takes over the listener's socket."""

    def __init__(self, listener: Listener, handler: Handler, on_fault: OnFault) -> None:
        self._handler = handler
        self._tasks = Background(on_fault)
        self._socket = socket.socket(fileno=listener.socket.detach())
        self._starting = asyncio.ensure_future(
            asyncio.start_server(self._accept, sock=self._socket, limit=LONGEST_LINE)
        )

    async def close(self) -> None:
        await self.stop_listening()
        await self._tasks.cancel()

    async def stop_listening(self) -> None:
        (await self._starting).close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.start(self._serve(reader, writer)).add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(ConnectionError):
            await self._handler(reader, writer)


async def streams(connection: _socket.socket) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    return await asyncio.open_connection(sock=socket.socket(fileno=connection.detach()))
