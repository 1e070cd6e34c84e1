"""Small Python programs to host, in terminals that are closed when the test ends."""

from __future__ import annotations

import asyncio
import ctypes
import os
import select
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil
import pytest

from claude_tmux.terminal import Program, Terminal, spawn

SYS_PIDFD_OPEN = 434

# Every hosted program starts with this.
PRELUDE = """
import os, signal, sys, time

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\r\\n").encode())

if sys.platform == "win32":  # where keys are events, which need no raw mode
    import msvcrt
    raw = lambda: None
    read = lambda: msvcrt.getwch().encode("latin-1")
else:
    import tty
    raw = lambda: tty.setraw(0)
    read = lambda: os.read(0, 1)

def read_until(end):
    data = b""
    while not data.endswith(end):
        data += read() or sys.exit("the keyboard has gone")
    return data

def linger():
    time.sleep(200)
"""


class Stage:
    """Where one test runs its programs, on one back end."""

    def __init__(self, backend: str, folder: Path) -> None:
        self.backend = backend
        self.folder = folder
        self.terminals: list[Terminal] = []

    def program(self, code: str, *args: str, **fields: Any) -> Program:
        # On Windows, a virtual environment's python.exe starts the real one as its child.
        python = sys._base_executable if sys.platform == "win32" else sys.executable
        argv = [python, "-I", "-S", "-c", PRELUDE + textwrap.dedent(code), *args]
        needed = {
            key: os.environ[key] for key in ("SYSTEMROOT", "LD_LIBRARY_PATH") & os.environ.keys()
        }
        env = {**needed, **fields.pop("env", {})}
        return Program(argv, env, fields.pop("cwd", str(self.folder)), **fields)

    def spawn(self, program: Program) -> Any:
        terminal = spawn(self.backend, program)
        self.terminals.append(terminal)
        return terminal

    def start(self, code: str, *args: str, **fields: Any) -> Any:
        return self.spawn(self.program(code, *args, **fields))

    def host_command(self, code: str, program: str) -> list[str]:
        """Another process that runs `code`, where `start()` spawns `program` and waits for `up`."""
        hosted = self.program(program)
        prelude = f"""
            import asyncio, os, sys
            from claude_tmux.terminal import Program, spawn

            def start():
                program = Program({hosted.argv!r}, {hosted.env!r}, {hosted.cwd!r})
                terminal = spawn({self.backend!r}, program)
                while b"up" not in terminal.output():
                    asyncio.run(terminal.changed())
                return terminal
        """
        return [sys.executable, "-c", textwrap.dedent(prelude) + textwrap.dedent(code)]

    @staticmethod
    def wait(terminal: Terminal) -> int:
        return asyncio.run(terminal.wait())

    @staticmethod
    def see(terminal: Terminal, text: str) -> None:
        """Wait for `text` to be on the screen."""

        async def look() -> None:
            while text not in terminal.screen():
                await terminal.changed()
                await asyncio.sleep(0)  # `changed` need not yield once the program has ended

        try:
            asyncio.run(asyncio.wait_for(look(), 60))
        except asyncio.TimeoutError:
            pytest.fail(f"{text!r} never came. The screen:\n{terminal.screen()}")

    @staticmethod
    def outlive(pid: int) -> None:
        """Wait for the end of any process, without reaping it as psutil would."""
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if sys.platform == "win32":
                psutil.Process(pid).wait()
            elif sys.platform == "linux":
                # Not `os.pidfd_open`, which conda's builds of Python lack.
                process = ctypes.CDLL(None, use_errno=True).syscall(SYS_PIDFD_OPEN, pid, 0)
                if process < 0:
                    raise OSError(ctypes.get_errno(), "pidfd_open")
                select.select([process], [], [])
                os.close(process)
            else:
                ends = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
                with closing(select.kqueue()) as queue:
                    queue.control([ends], 1)


@pytest.fixture
def stage(backend: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Stage]:
    # Not under `tmp_path`, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="t") as tmux_tmpdir:
        monkeypatch.setenv("TMUX_TMPDIR", tmux_tmpdir)
        monkeypatch.delenv("TMUX", raising=False)
        stage = Stage(backend, tmp_path)
        yield stage
        for terminal in stage.terminals:
            terminal.close()
