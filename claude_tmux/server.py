"""Serving a `Listener` on asyncio."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable

from claude_tmux.sockets import Listener
from claude_tmux.waiting import Background

LONGEST_LINE = 64 * 1024 * 1024

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Server:
    """Runs `handler` on each connection until `close`. It takes over the listener's socket."""

    def __init__(
        self, listener: Listener, handler: Handler, on_fault: Callable[[BaseException], None]
    ) -> None:
        self._handler = handler
        self._tasks = Background(on_fault)
        self._writers: set[asyncio.StreamWriter] = set()
        self._socket = socket.socket(fileno=listener.socket.detach())
        self._starting = asyncio.ensure_future(
            asyncio.start_server(self._accept, sock=self._socket, limit=LONGEST_LINE)
        )

    async def close(self) -> None:
        (await self._starting).close()
        await self._tasks.cancel()
        for writer in self._writers:  # of handlers that were cancelled before they began
            writer.close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        self._tasks.start(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await self._handler(reader, writer)
        except ConnectionError:
            pass
        finally:
            self._writers.discard(writer)
            writer.close()
