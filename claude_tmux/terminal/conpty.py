"""The terminal for Windows: a pseudoconsole, through pywinpty.

The console's first process is `conpty_supervisor`, which starts the program and says why it is
needed. Here, one thread reads the output and another waits for the end, so nothing needs an event
loop until somebody waits, and then any kind of loop will do.
"""

from __future__ import annotations

import sys

# ruff: noqa: E402
assert sys.platform == "win32"  # on other systems, mypy stops reading here

import _winapi
import ctypes
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from subprocess import list2cmdline

from winpty import PTY, Backend, WinptyError  # type: ignore[import-not-found, unused-ignore]

from claude_tmux.terminal import conpty_supervisor
from claude_tmux.terminal.base import SCROLLBACK, Program, Terminal
from claude_tmux.terminal.conpty_supervisor import kernel32
from claude_tmux.terminal.probes import ProbeScanner
from claude_tmux.terminal.screen import render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO


KILLED = 1  # the exit code after `close`: Windows has no signals to report
_MOST_EMPTY_READS = 1000  # after which none will ever have output (winpty-rs 1.0.6)
_MARK_TIMEOUT = 2.0  # runs out only if the supervisor was killed, and so never marks the end
_REPORT_SIZE = 4096
_OWNER_ONLY = "D:P(A;;FA;;;OW)(A;;FA;;;SY)"  # in SDDL: the owner and the system, nothing inherited
_DACL_SECURITY_INFORMATION = 4

_standard_handles_lock = threading.Lock()


class ConptyTerminal(Terminal):
    """A pseudoconsole that nobody can watch. `terminate` is Ctrl-C as a signal, not as a key.

    Claude Code 2.1.358 saves its conversation and exits with 0 on that, even in mid-turn. Windows
    keeps no signal pending, so a program that has barely started may miss it: then use `close`.
    """

    def __init__(self, program: Program) -> None:
        _check(program)
        self._size = program.size
        self._lock = threading.RLock()  # keeps the handles open while they are used
        self._scrollback = bytearray()
        self._written = self._seen = 0  # bytes of output: in all, and when `changed` last returned
        self._exit_code: int | None = None  # set once all the output is kept
        self._wakers: set[Callable[[], object]] = set()
        self._log: BinaryIO | None = None
        self._pty: PTY | None = None  # until the program has ended

        self._resources = ExitStack()
        try:
            self._start(program)
        except BaseException:
            self._resources.close()
            raise
        self._watcher = _start_thread(self._watch)

    @property
    def pid(self) -> int:
        return self._pid

    def _send(self, keys: bytes) -> None:
        self._type(keys.decode())

    def output(self) -> bytes:
        return bytes(self._scrollback[-SCROLLBACK:])  # the reader may be about to trim it

    def screen(self) -> str:
        return render(self.output(), self._size)

    async def changed(self) -> None:
        seen = self._seen
        await self._until(lambda: self._written > seen or self._exit_code is not None)
        self._seen = self._written

    async def wait(self) -> int:
        await self._until(lambda: self._exit_code is not None)
        assert self._exit_code is not None
        return self._exit_code

    def terminate(self) -> None:
        with self._lock:
            if self._pty is not None:
                conpty_supervisor.interrupt(self._pid)

    def close(self) -> None:
        with self._lock:
            if self._pty is not None:
                _kill(self._process)
        self._watcher.join()

    # Starting

    def _start(self, program: Program) -> None:
        if program.raw_log is not None:
            self._log = self._resources.enter_context(_open_raw_log(program, program.raw_log))
        report, report_end = map(self._own, _winapi.CreatePipe(None, _REPORT_SIZE))
        reported = self._own(kernel32.CreateEventW(None, False, False, None))
        mark = f"ended-{os.urandom(4).hex()}"

        arguments = [os.getpid(), report_end, reported, mark]
        self._pty, supervisor = _spawn_supervisor(
            program, [str(argument) for argument in arguments]
        )
        # Before waiting for the supervisor: ConPTY holds it back until its own probes are answered.
        self._reader = _start_thread(self._read, self._pty, mark.encode())
        self._resources.callback(self._hang_up, self._pty, supervisor)

        if _winapi.WaitForMultipleObjects([reported, supervisor], False, _winapi.INFINITE) != 0:
            raise program.failure("pty", f"Python would not start in it\n{self.screen()}".strip())
        step, _, detail = _winapi.ReadFile(report, _REPORT_SIZE)[0].decode().partition(" ")
        if step != "pid":
            raise program.failure(step, detail)
        self._pid = int(detail)  # not reused while the supervisor, which holds a handle, lives
        self._process = self._own(_winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, self._pid))

    def _own(self, handle: int) -> int:
        self._resources.callback(_winapi.CloseHandle, handle)
        return handle

    # Running

    def _read(self, pty: PTY, mark: bytes) -> None:
        probes, empty_reads = ProbeScanner(self._size), 0
        with suppress(WinptyError):  # how `cancel_io` arrives
            while empty_reads < _MOST_EMPTY_READS:
                text = pty.read(blocking=True)
                empty_reads = 0 if text else empty_reads + 1
                self._type(probes.scan(text))
                data = text.encode(errors="replace")
                self._keep(data)
                if mark in self._scrollback[-len(data) - len(mark) :]:
                    return

    def _keep(self, data: bytes) -> None:
        if self._log is not None:
            with suppress(OSError, ValueError):  # a full disk must not stall the program
                self._log.write(data)
        self._scrollback += data
        del self._scrollback[:-SCROLLBACK]
        self._written += len(data)
        self._wake()

    def _type(self, keys: str) -> None:
        if keys and (pty := self._pty) is not None:
            with suppress(WinptyError):  # the console has just gone
                pty.write(keys)

    async def _until(self, condition: Callable[[], bool]) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        news = asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(news.set)

        self._wakers.add(wake)
        try:
            while not condition():
                await news.wait()
                news.clear()
        finally:
            self._wakers.discard(wake)

    def _wake(self) -> None:
        for wake in self._wakers.copy():
            with suppress(RuntimeError):  # its loop was closed under it
                wake()

    # Ending

    def _watch(self) -> None:
        _winapi.WaitForSingleObject(self._process, _winapi.INFINITE)
        exit_code = _winapi.GetExitCodeProcess(self._process)
        self._reader.join(_MARK_TIMEOUT)
        with self._lock:
            self._resources.close()
            self._exit_code = exit_code
        self._wake()

    def _hang_up(self, pty: PTY, supervisor: int) -> None:
        """End the supervisor and its tree. pywinpty closes the console when it is let go."""
        self._pty = None
        _kill(supervisor)
        with suppress(WinptyError):  # there was no read to cancel
            pty.cancel_io()


def _check(program: Program) -> None:
    """Refuse what Windows would cut short or reinterpret."""
    if any("\0" in text for text in (*program.argv, *program.env, *program.env.values())):
        raise program.failure("exec", "an argument or a variable holds a NUL")
    if program.argv[0].rstrip(". ").lower().endswith((".bat", ".cmd")):
        raise program.failure("exec", "cmd.exe would interpret the arguments of a batch file")
    if not all(0 < side < 2**15 for side in program.size):
        raise program.failure("pty", "its columns and rows must be from 1 to 32767")


def _spawn_supervisor(program: Program, arguments: list[str]) -> tuple[PTY, int]:
    """A new console, and a handle of the supervisor in it, valid for as long as the console."""
    # In a virtual environment, `sys.executable` is a launcher: one more process to wait for.
    python = getattr(sys, "_base_executable", sys.executable)
    words = ["-I", "-S", conpty_supervisor.__file__, *arguments, program.cwd, program.stdin or ""]
    if any("\0" in word or conpty_supervisor.SEPARATOR in word for word in words):
        raise program.failure("exec", "its folder or its input has a name that Windows forbids")
    try:
        pty = _open_console(program.size)
    except WinptyError as error:
        raise program.failure("pty", str(error)) from None
    try:
        pty.spawn(
            list2cmdline([python]),
            cmdline=list2cmdline(words) + conpty_supervisor.SEPARATOR + list2cmdline(program.argv),
            env="".join(f"{name}={value}\0" for name, value in program.env.items()) or "\0",
        )
    except WinptyError as error:
        raise program.failure("exec", str(error)) from None
    assert pty.fd is not None
    return pty, pty.fd


def _open_console(size: tuple[int, int]) -> PTY:
    """pywinpty points our standard handles at a console, changes its mode, and leaves both so."""
    standard = (_winapi.STD_INPUT_HANDLE, _winapi.STD_OUTPUT_HANDLE, _winapi.STD_ERROR_HANDLE)
    with _standard_handles_lock:
        ours = {which: kernel32.GetStdHandle(which) for which in standard}
        modes = [(ctypes.c_void_p(handle), ctypes.c_ulong()) for handle in ours.values()]
        modes = [each for each in modes if kernel32.GetConsoleMode(each[0], ctypes.byref(each[1]))]
        opened = set()
        try:
            return PTY(*size, backend=Backend.ConPTY)  # the default may fall back to WinPTY
        finally:
            for which, handle in ours.items():
                opened.add(kernel32.GetStdHandle(which))
                kernel32.SetStdHandle(which, ctypes.c_void_p(handle))
            for handle in opened - {*ours.values()}:
                kernel32.CloseHandle(ctypes.c_void_p(handle))
            for console, mode in modes:
                kernel32.SetConsoleMode(console, mode)


def _open_raw_log(program: Program, path: str) -> BinaryIO:
    try:
        log = open(path, "wb", buffering=0)  # noqa: SIM115
    except OSError as error:
        raise program.failure("log", error.strerror) from None
    # This fails only where there are no permissions to set, as on a device or a FAT drive.
    advapi32, descriptor = ctypes.WinDLL("advapi32"), ctypes.c_void_p()
    advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        _OWNER_ONLY, 1, ctypes.byref(descriptor), None
    )
    advapi32.SetFileSecurityW(path, _DACL_SECURITY_INFORMATION, descriptor)
    kernel32.LocalFree(descriptor)
    return log


def _kill(process: int) -> None:
    with suppress(PermissionError):  # it has already ended
        _winapi.TerminateProcess(process, KILLED)
    _winapi.WaitForSingleObject(process, _winapi.INFINITE)


def _start_thread(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="conpty", daemon=True)
    thread.start()
    return thread
