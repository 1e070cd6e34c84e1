"""The daemon's life: it serves calls until it has been idle for long enough, or is told to end."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import os
import signal
import sys
import traceback

from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ProcessError
from claude_tmux.runs.folder import RunFolder
from claude_tmux.server import Server
from claude_tmux.sockets import Listener, peer_pid
from claude_tmux.waiting import Changes
from claude_tmux.warm import powers, wire
from claude_tmux.warm.guest import Guest
from claude_tmux.warm.pool import Pool
from claude_tmux.warm.rendezvous import ADDRESS
from claude_tmux.warm.standby import idle_limit

_PATIENCE = 10  # seconds for a client to say what it wants
_LAST_OUTPUT = 2  # seconds for slow readers, once we are ending


def serve(listener: Listener, folder: RunFolder, head_start: Launch | None) -> None:
    async def live() -> None:
        await Service(listener, folder, head_start).run()

    asyncio.run(live())


class Service:
    def __init__(self, listener: Listener, folder: RunFolder, head_start: Launch | None) -> None:
        self._token = listener.token.encode()
        self._folder = folder
        self._pool = Pool(head_start, self._log)
        self._guests: set[Guest] = set()
        self._connections = 0
        self._ending = False
        self._changes = Changes()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._idle_for(_PATIENCE)
        self._server = Server(listener, self._serve, self._log)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(
            lambda _, what: self._log(what.get("exception") or RuntimeError(what))
        )
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, self._end)
        await self._changes.until(lambda: self._ending and not self._guests)
        await self._pool.close()
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._changes.until(lambda: not self._connections), _LAST_OUTPUT)
        self._folder.close()
        await self._server.close()

    def _end(self) -> None:
        self._ending = True
        with contextlib.suppress(OSError):
            os.remove(os.path.join(self._folder.path, ADDRESS))
        for guest in self._guests:
            guest.stop(ProcessError("the warm daemon was stopped before the run was over"))
        self._changes.notify()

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
        try:
            kind, value = await asyncio.wait_for(self._admit(reader, writer), _PATIENCE)
            if kind == "call":
                await self._host(Guest(value, reader, writer))
                writer.transport.set_write_buffer_limits(0)
                await writer.drain()
                # Closing on input that we have not read would reset the connection, and a
                # client could lose our last words.
                while await reader.read(65536):
                    pass
            elif value == "all":
                self._end()
            else:
                await self._pool.end(value)
        except (EOFError, asyncio.TimeoutError):
            return
        finally:
            self._connections -= 1
            self._changes.notify()
        if kind == "end" and self._ending:
            await reader.read()  # the hang-up, as we exit, tells the client that all is over

    async def _admit(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> wire.Frame:
        """What the client wants, or EOFError if it may not have it."""
        shown = await reader.readexactly(wire.HALF)
        if self._ending or not hmac.compare_digest(shown, self._token[: wire.HALF]):
            raise EOFError
        welcome = powers.shared_with(peer_pid(writer.get_extra_info("socket")))
        writer.write(self._token[wire.HALF :] + (wire.WELCOME if welcome else wire.UNWELCOME))
        kind, value = await wire.read(reader)
        if kind != "end" and (self._ending or not welcome):
            raise EOFError
        return kind, value

    async def _host(self, guest: Guest) -> None:
        self._guests.add(guest)
        try:
            await guest.visit(self._pool)
        finally:
            self._guests.discard(guest)
            self._idle_for(idle_limit(guest.options))
            self._changes.notify()

    def _log(self, fault: BaseException) -> None:
        """Note a bug that no caller is there to hear of."""
        with contextlib.suppress(OSError), open(os.path.join(self._folder.path, "log"), "a") as log:
            traceback.print_exception(fault, file=log)
