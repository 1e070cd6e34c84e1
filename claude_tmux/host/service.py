"""The daemon's life: it serves calls until it has been idle for long enough, or is told to end."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import os
import signal
import sys
import traceback
from pathlib import Path

from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ProcessError
from claude_tmux.host import Miss, security, wire
from claude_tmux.host.connection import Connection
from claude_tmux.host.pool import Pool
from claude_tmux.host.snapshot import Stamps
from claude_tmux.host.tally import Tally
from claude_tmux.registry.folder import RunFolder
from claude_tmux.server import Server
from claude_tmux.sockets import Listener, peer_pid
from claude_tmux.waiting import Changes, in_thread

_PATIENCE = 10  # seconds for a client to say what it wants
_LONGEST_LOG = 1024 * 1024
_LAST_OUTPUT = 2  # seconds for slow readers, once we are ending


class Service:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._source = Stamps(_source_files())
        self._clients: set[Connection] = set()
        self._connections = 0
        self._ending = False
        self._changes = Changes()
        self._idle_timer: asyncio.TimerHandle | None = None

    async def run(self, listener: Listener, head_start: Launch | None) -> None:
        self._token = listener.token.encode()
        self._pool = Pool(head_start, Tally(self._folder), self._log)
        self._idle_for(_PATIENCE)
        gc.freeze()  # our modules, so that the pool's collections are short
        server = Server(listener, self._serve, self._log)
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(
            lambda _, what: self._log(what.get("exception") or RuntimeError(what))
        )
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, self._end)
        await self._changes.until(lambda: self._ending and not self._clients)
        await self._pool.close()
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._changes.until(lambda: not self._connections), _LAST_OUTPUT)
        self._folder.close()
        await server.close()

    def _retire(self) -> None:
        self._ending = True
        self._changes.notify()
        with contextlib.suppress(OSError):
            os.remove(os.path.join(self._folder.path, wire.ADDRESS))

    def _end(self) -> None:
        self._retire()
        for client in self._clients:
            client.stop(ProcessError("the warm daemon was stopped before the run was over"))

    def _end_if_idle(self) -> None:
        if self._connections:
            self._idle_for(_PATIENCE)
        else:
            self._end()

    def _idle_for(self, seconds: float) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._end_if_idle)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections += 1
        reservation = contextlib.ExitStack()
        try:
            admitted = self._admit(reader, writer, reservation)
            kind, value = await asyncio.wait_for(admitted, _PATIENCE)
            if kind == "call":
                await self._host(Connection(value, reader, writer), reservation)
            elif value == "all":
                self._end()
            elif value == "daemon":
                self._retire()
                await self._pool.drain()
            else:
                await self._pool.end(value)
        except (EOFError, asyncio.TimeoutError):
            return
        finally:
            reservation.close()
            self._connections -= 1
            self._changes.notify()
        if kind == "end" and self._ending and (value == "all" or not self._clients):
            await reader.read()  # the hang-up, as we exit, tells the client that all is over

    async def _admit(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        reservation: contextlib.ExitStack,
    ) -> wire.Frame:
        """What the client wants, or EOFError if it may not have it."""
        await wire.admit(reader, self._token)
        if await self._is_outdated():
            raise EOFError
        welcome = security.shared_with(peer_pid(writer.get_extra_info("socket")))
        if welcome and self._pool.reserve():
            reservation.callback(self._pool.unreserve)
            verdict = wire.WELCOME
        else:
            verdict = wire.FULL if welcome else wire.UNWELCOME
        writer.write(self._token[wire.HALF :] + verdict)
        kind, value = await wire.read(reader)
        if kind != "end" and (self._ending or verdict != wire.WELCOME):
            raise EOFError
        return kind, value

    async def _host(self, client: Connection, reservation: contextlib.ExitStack) -> None:
        self._clients.add(client)
        try:
            await client.serve(self._pool.lend)
        finally:
            reservation.close()  # the next call may come before this one has hung up
            self._clients.discard(client)
            self._idle_for(client.config.warm_idle)
            self._changes.notify()
        await client.linger()

    async def _is_outdated(self) -> bool:
        """If our source has been edited, finish the calls that we have and take no more."""
        try:
            if self._source:
                await in_thread(self._source.check)
        except Miss:
            self._retire()
        return self._ending

    def _log(self, fault: BaseException) -> None:
        """Note a bug that no client is there to hear of, where it outlives us."""
        path = os.path.join(self._folder.root, "daemon.log")
        with contextlib.suppress(OSError), open(path, "a") as log:
            if log.tell() > _LONGEST_LOG:
                log.truncate(0)
            traceback.print_exception(fault, file=log)


def _source_files() -> list[str]:
    """Those of an editable install. An installer replaces all, which changes the daemon's name."""
    package = Path(__file__).parents[1]
    if package.parent.name in ("site-packages", "dist-packages"):
        return []
    return [str(path) for path in package.rglob("*") if path.suffix in (".py", ".js")]
