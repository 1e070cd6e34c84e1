"""A cold call, from the moment that Claude Code is booting: this process is its host."""

from __future__ import annotations

import asyncio
import queue
import signal
import sys
import threading
from collections.abc import Callable

from claude_tmux.claude.launch import Launch
from claude_tmux.cli import prompt, stdio
from claude_tmux.cli.call import Console, run_call
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.session import Session
from claude_tmux.waiting import in_thread


def finish(launch: Launch, text: str | None) -> int:
    console = OwnConsole(launch, text)
    code = asyncio.run(_host(launch, console))
    return console.flush() or code


async def _host(launch: Launch, console: OwnConsole) -> int:
    session = Session(launch)
    loop = asyncio.get_running_loop()

    def stop(error: ClaudeTmuxError) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(session.fail, error)

    console.on_broken = stop
    for number, error in stdio.stop_signals().items():
        if sys.platform == "win32":
            signal.signal(number, lambda *_, error=error: stop(error))
        else:
            loop.add_signal_handler(number, stop, error)
    return await run_call(session, launch.options, console, session.close)


class OwnConsole(Console):
    """A thread does the writing, so that a slow reader holds up no timeout or signal."""

    def __init__(self, launch: Launch, text: str | None) -> None:
        self.began = launch.started
        self.has_person = stdio.has_person(launch.options.env)
        self.on_broken: Callable[[ClaudeTmuxError], None] = lambda error: None
        self._options = launch.options
        self._text = text
        self._broken: ClaudeTmuxError | None = None
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    async def prompt(self) -> str:
        if self._text is None:
            return await in_thread(lambda: prompt.read(self._options))
        return self._text

    async def read(self) -> bytes:
        return await in_thread(stdio.read)

    def out(self, data: bytes) -> None:
        self._queue.put(lambda: None if self._broken else stdio.out(data))

    def err(self, data: bytes) -> None:
        self._queue.put(lambda: None if self._broken else stdio.err(data))

    async def confirm(self, question: str) -> bool | None:
        return await in_thread(lambda: stdio.confirm(question))

    def flush(self) -> int:
        """Wait for the reader, but no longer than --timeout. An exit code, if output was lost."""
        self._queue.put(None)
        self._writer.join(float(self._options.get("--timeout", "0")) or None)
        if self._writer.is_alive():
            return 124
        return self._broken.exit_code if self._broken else 0

    def _write(self) -> None:
        while write := self._queue.get():
            try:
                write()
            except ClaudeTmuxError as error:
                self._broken = error
                self.on_broken(error)
                stdio.err(stdio.explain(error))
