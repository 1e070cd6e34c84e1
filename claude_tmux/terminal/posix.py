"""What the native and supervised terminals share.

Each has an engine that runs without the host's help (C threads in one, a process in the other)
and wakes the host through two pipes. So neither needs an event loop until somebody waits.
"""

from __future__ import annotations

import os
import stat
from _thread import RLock
from abc import abstractmethod

from claude_tmux.terminal.base import Program, Terminal
from claude_tmux.terminal.screen import render

TYPE_CHECKING = False
if TYPE_CHECKING:
    import asyncio
    from collections.abc import AsyncIterator


class PosixTerminal(Terminal):
    """Adds waiting, locking and life after `close` to an engine's operations. It can be watched."""

    _pid: int
    _changed_fd: int  # gets a byte whenever there is new output; never blocks
    _ended_fd: int  # readable once the program has ended and all its output is kept

    def __init__(self, program: Program) -> None:
        self.size = program.size
        self._lock = RLock()  # a signal handler may call in while its thread holds it
        self._closed = False
        self._last_output = b""
        self._exit_code = 0
        self._has_changed = False  # since the last `changed`
        self._waiters: set[asyncio.Event] = set()

    @abstractmethod
    def _type(self, keys: bytes) -> None: ...

    @abstractmethod
    def _read_scrollback(self) -> tuple[bytes, int]:
        """With the number of bytes that the program has ever written."""

    @abstractmethod
    def _resize(self, size: tuple[int, int]) -> None: ...

    @abstractmethod
    def _send_sigterm(self) -> None: ...

    @abstractmethod
    def _finish(self) -> int:
        """Kill the program if it still runs, and return its exit code."""

    @abstractmethod
    def _free(self) -> None: ...

    @property
    def pid(self) -> int:
        return self._pid

    def _send(self, keys: bytes) -> None:
        with self._lock:
            if not self._closed:
                self._type(keys)

    def output(self) -> bytes:
        with self._lock:
            return self._last_output if self._closed else self._read_scrollback()[0]

    def screen(self) -> str:
        return render(self.output(), self.size)

    async def changed(self) -> None:
        if not self._has_changed:
            await self._more_output()
        self._has_changed = False

    async def follow(self) -> AsyncIterator[tuple[bytes, bool]]:
        """All output from the start, each piece with whether some was lost before it."""
        seen = 0
        while not self._closed:
            with self._lock:
                kept, total = (b"", seen) if self._closed else self._read_scrollback()
            if (new := total - seen) > 0:
                seen = total
                yield kept[-new:], new > len(kept)
            else:
                await self._more_output()

    def pass_keys(self, keys: bytes) -> None:
        """Pass on what a person has pressed."""
        self._send(keys)

    def resize(self, size: tuple[int, int]) -> None:
        with self._lock:
            if not self._closed:
                self.size = size
                self._resize(size)

    async def wait(self) -> int:
        import asyncio

        await self._readable(asyncio.Event(), self._ended_fd)
        with self._lock:
            return self._exit_code if self._closed else self._finish()

    def terminate(self) -> None:
        with self._lock:
            if not self._closed:
                self._send_sigterm()

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._exit_code = self._finish()
                self._last_output = self._read_scrollback()[0]
                self._closed = True
                self._free()

    async def _more_output(self) -> None:
        """Whoever empties the pipe tells the others, who would not find it readable."""
        import asyncio

        self._waiters.add(ready := asyncio.Event())
        try:
            await self._readable(ready, self._changed_fd, self._ended_fd)
        finally:
            self._waiters.remove(ready)
        with self._lock:
            try:
                while not self._closed and os.read(self._changed_fd, 65536):
                    self._has_changed = True
                    for waiter in self._waiters:
                        waiter.set()
            except BlockingIOError:
                pass

    async def _readable(self, ready: asyncio.Event, *fds: int) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        with self._lock:
            if self._closed:
                return
            # A loop takes one reader for each descriptor, and `close` may come at any time.
            copies = [os.dup(fd) for fd in fds]
        try:
            for fd in copies:
                loop.add_reader(fd, ready.set)
            await ready.wait()
        finally:
            for fd in copies:
                loop.remove_reader(fd)
                os.close(fd)


def encode_command(program: Program) -> tuple[list[bytes], dict[bytes, bytes]]:
    """The arguments and environment as exec takes them, refusing what it would cut short."""
    argv = [os.fsencode(word) for word in program.argv]
    env = {os.fsencode(name): os.fsencode(value) for name, value in program.env.items()}
    if any(b"\0" in text for text in (*argv, *env, *env.values(), os.fsencode(program.cwd))):
        raise program.failure("exec", "an argument, a variable or the folder holds a NUL byte")
    if not all(0 < side < 2**16 for side in program.size):
        raise program.failure("pty", "its columns and rows must be from 1 to 65535")
    return argv, env


def open_raw_log(program: Program) -> int:
    """A descriptor for the raw log, or -1. A pipe that nobody reads cannot stall the program."""
    if program.raw_log is None:
        return -1
    fd = -1
    try:
        fd = os.open(program.raw_log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, 0o600)
        if stat.S_ISREG(os.fstat(fd).st_mode):
            os.fchmod(fd, 0o600)  # it may have been there before
    except OSError as error:
        if fd >= 0:
            os.close(fd)
        raise program.failure("log", error.strerror) from None
    return fd
