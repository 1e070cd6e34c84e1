"""The first process in a ConPTY: it starts the program and looks after it.

pywinpty can only spawn, read and write. The rest has to be done from inside the console:

- The supervisor joins a Job Object before the program exists, so no descendant escapes it. Nobody
  else holds the job: however the supervisor ends, the whole tree ends.
- Only a process on the same console can raise Ctrl-C, the nearest thing to SIGTERM. The supervisor
  does so whenever one of the user's processes calls `interrupt`.
- ConPTY's output has no end, and pywinpty stops reading when its process exits, even with output
  on its way. The supervisor outlives the program, and sets a window title that marks the end.
- It can give the program a file as its standard input.

It is run as a script, and is on the path to every run, so it imports next to nothing:

    python -I -S conpty_supervisor.py HOST_PID REPORT REPORTED MARK CWD STDIN | COMMAND

REPORT is a pipe and REPORTED an event: both are handles in the host.
The report is `pid PID`, or `STEP REASON` with a step that `Program.failure` knows.
"""

from __future__ import annotations

import sys

# ruff: noqa: E402
assert sys.platform == "win32"  # on other systems, mypy stops reading here

import _winapi
import ctypes
import msvcrt
import os

SEPARATOR = " | "  # no path can hold it, so COMMAND need not be quoted a second time
GRACE_MS = 3000  # for the program to save its work once the host has gone

CTRL_C_EVENT = 0
EVENT_MODIFY_STATE = 2
JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
kernel32.GetCommandLineW.restype = ctypes.c_wchar_p


class JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits (Claude Code has no other Windows build)."""

    _fields_ = (
        ("before", ctypes.c_char * 16),
        ("flags", ctypes.c_uint32),
        ("after", ctypes.c_char * 124),
    )


class StartupInfo:
    """What `CreateProcess` reads of `subprocess.STARTUPINFO`, whose module is slow to import."""

    def __init__(self, stdin: int, stdout: int) -> None:
        self.dwFlags = _winapi.STARTF_USESTDHANDLES
        self.hStdInput = stdin
        self.hStdOutput = self.hStdError = stdout
        self.wShowWindow = 0
        self.lpAttributeList = None


def interrupt(pid: int) -> bool:
    """Have this program's supervisor raise Ctrl-C. False if this logon session has none."""
    event = kernel32.OpenEventW(EVENT_MODIFY_STATE, False, event_name(pid))
    if event:
        kernel32.SetEvent(event)
        _winapi.CloseHandle(event)
    return bool(event)


def event_name(pid: int) -> str:
    return f"claude-tmux-interrupt-{pid}"


def main(host_pid: int, handles: list[int], mark: str, cwd: str, stdin: str) -> None:
    host = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE | _winapi.SYNCHRONIZE, False, host_pid)
    report, reported = (borrow(host, handle) for handle in handles)
    started, outcome = start(kernel32.GetCommandLineW().partition(SEPARATOR)[2], cwd, stdin)
    _winapi.WriteFile(report, outcome.encode())
    kernel32.SetEvent(reported)

    if started is not None:
        watch(host, *started)
    kernel32.SetConsoleTitleW(mark)
    _winapi.WaitForSingleObject(host, _winapi.INFINITE)  # the host kills us when it sees the mark


def start(command: str, cwd: str, stdin: str) -> tuple[tuple[int, int] | None, str]:
    """The handles of the program and of its event if it started, and the report either way."""
    step = "pty"
    try:
        join_job()
        # A host in a process group of its own ignores Ctrl-C, and children inherit that.
        kernel32.SetConsoleCtrlHandler(None, False)
        kernel32.SetConsoleCtrlHandler(OUTLAST, True)
        screen = inheritable("CONOUT$", os.O_RDWR)
        step = "stdin"
        keyboard = inheritable(stdin, os.O_RDONLY) if stdin else inheritable("CONIN$", os.O_RDWR)
        step = "cwd"
        os.chdir(cwd)
        step = "exec"
        our_environment: dict[str, str] = None  # type: ignore[assignment]
        program, _, pid, _ = _winapi.CreateProcess(
            None, command, None, None, True, 0, our_environment, None, StartupInfo(keyboard, screen)
        )
        step = "pty"
        if not (interrupted := kernel32.CreateEventW(None, False, False, event_name(pid))):
            raise ctypes.WinError(ctypes.get_last_error())
    except OSError as error:
        return None, f"{step} {error.strerror}"
    return (program, interrupted), f"pid {pid}"


def watch(host: int, program: int, interrupted: int) -> None:
    """Pass on each interrupt, until the program ends or has had its grace."""
    causes = [program, host, interrupted]
    while True:
        cause = causes[_winapi.WaitForMultipleObjects(causes, False, _winapi.INFINITE)]
        if cause == program:
            return
        kernel32.GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)
        if cause == host:
            _winapi.WaitForSingleObject(program, GRACE_MS)
            return


def outlast(event: int) -> bool:
    """Hear a console event and live on: the job would take the program with us, unsaved."""
    if event != CTRL_C_EVENT:
        kernel32.Sleep(GRACE_MS)  # the console has closed, and Windows ends us when we return
    return True


OUTLAST = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint32)(outlast)


def join_job() -> None:
    job = kernel32.CreateJobObjectW(None, None)
    limits = JobLimits(flags=JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    if not (
        job
        and kernel32.SetInformationJobObject(
            job, JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        )
        and kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(_winapi.GetCurrentProcess()))
    ):
        raise ctypes.WinError(ctypes.get_last_error())


def borrow(owner: int, handle: int) -> int:
    us = _winapi.GetCurrentProcess()
    return _winapi.DuplicateHandle(owner, handle, us, 0, False, _winapi.DUPLICATE_SAME_ACCESS)


def inheritable(path: str, flags: int) -> int:
    fd = os.open(path, flags | os.O_BINARY)
    os.set_inheritable(fd, True)
    return msvcrt.get_osfhandle(fd)


if __name__ == "__main__":
    main(int(sys.argv[1]), [int(word) for word in sys.argv[2:4]], *sys.argv[4:7])
