"""One session that shows a terminal, and what its watchers do."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import socket
from collections.abc import AsyncIterator

from claude_tmux.errors import StartupError
from claude_tmux.own_programs import python_command
from claude_tmux.sockets import Listener
from claude_tmux.terminal.tmux import commands, pane
from claude_tmux.terminal.tmux.server import PATIENCE, Server
from claude_tmux.waiting import in_thread

Size = tuple[int, int]

_WORD = re.compile(b"%b([a-z0-9]+)%b" % (re.escape(pane.OPEN), re.escape(pane.CLOSE)))
# No person pressed these: tmux's second answers to probes, and its news of focus.
_REPORTS = re.compile(
    rb"\x1b(?:\[(?:[?>][\d;]*(?:[cnuR]|\$y)|\d+;\d+R|[\d;]+[nt]|[IO])|[P\]][^\x07\x1b]*(?:\x07|\x1b\\))"
)


class View:
    def __init__(self, server: Server, name: str) -> None:
        self.attach_command = server.attach_command(name)
        self._server, self._name = server, name

    async def open(self, size: Size, folder: str, fields: dict[str, str]) -> View:
        """Make the session. Its pane calls back to a socket in the private `folder`."""
        path = os.path.join(folder, "pane")
        program = python_command(pane.__name__, path)
        session = commands.new_session(self._name, size, program)
        session += commands.describe(self._name, fields)
        try:
            with socket.socket(fileno=Listener(path).socket.detach()) as listener:
                listener.setblocking(False)
                await in_thread(lambda: self._server.start(session))
                accepted = asyncio.get_running_loop().sock_accept(listener)
                connection, _ = await asyncio.wait_for(accepted, PATIENCE)
        except (OSError, asyncio.TimeoutError) as error:
            raise StartupError(f"tmux's pane could not run {program[0]}: {error!r}") from None
        finally:
            with contextlib.suppress(OSError):
                os.remove(path)
        self._reader, self._writer = await asyncio.open_connection(sock=connection)
        return self

    def close(self) -> None:
        self._writer.transport.abort()

    async def draw(self, output: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `input` ends then
            self._writer.write(output)
            await self._writer.drain()

    async def input(self) -> AsyncIterator[bytes | str | Size]:
        """Keys, the words that commands.py binds keys to, and sizes, until the session ends."""
        with contextlib.suppress(ConnectionError):
            while data := await self._reader.read(65536):
                for number, piece in enumerate(_WORD.split(data)):
                    if number % 2 == 0:
                        if keys := _REPORTS.sub(b"", piece):
                            yield keys
                    elif size := re.fullmatch(rb"(\d{1,4})x(\d{1,4})", piece):
                        yield int(size[1]), int(size[2])
                    else:
                        yield piece.decode()

    async def watchers(self) -> list[int]:
        """The process ids of the attached clients."""
        listed = await self._run([["list-clients", "-F", "#{client_pid}", "-t", self._target]])
        return [int(pid) for pid in listed]

    async def describe(self, fields: dict[str, str]) -> None:
        """Set the status line's fields, to any text."""
        await self._run(commands.describe(self._name, fields))

    async def say(self, text: str) -> None:
        await self.describe({"said": text})
        await self._run([["display-message", "-d", "4000", "-t", self._target, "#{@said}"]])

    async def scroll_to_end(self) -> None:
        await self._run([["copy-mode", "-q", "-t", self._target]])

    async def choose(self) -> None:
        await self._run(commands.choose(self._name))

    async def release(self) -> None:
        await self._run(commands.release(self._name))

    @property
    def _target(self) -> str:
        return commands.target(self._name)

    async def _run(self, chain: commands.Commands) -> list[str]:
        return await in_thread(lambda: self._server.run(chain))
