"""The terminal that needs no compiler: a **supervisor** process holds the program's pty.

It is a process because Python can fork safely only where there is one thread.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os

from claude_tmux.own_programs import bare_environment, python_command
from claude_tmux.terminal.base import Program
from claude_tmux.terminal.posix import PosixTerminal, encode_command, open_raw_log
from claude_tmux.terminal.supervised.channel import Channel, Refusal


class SupervisedTerminal(PosixTerminal):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        argv, env = encode_command(program)
        cwd, stdin = os.fsencode(program.cwd), program.stdin and os.fsencode(program.stdin)
        self._scrollback = b"", 0
        try:
            self._supervisor, self._supervisor_pid = _start_supervisor()
        except OSError as error:
            raise program.failure("pty", error.strerror) from None
        self._pipes: list[int] = []
        try:
            self._changed_fd = self._pipe_from_supervisor("report_changes")
            self._ended_fd = self._pipe_from_supervisor("report_end")
            if (log_fd := open_raw_log(program)) >= 0:
                self._supervisor.tell("log", give=[log_fd])
            self._pid = self._supervisor.ask("start", argv, env, cwd, stdin, program.size)
        except BaseException as error:
            self._free()
            if isinstance(error, Refusal):
                raise program.failure(*error.args) from None
            if isinstance(error, (OSError, EOFError)):
                raise program.failure("pty", f"its supervisor process failed: {error}") from None
            raise

    def _pipe_from_supervisor(self, purpose: str) -> int:
        ours, theirs = os.pipe()
        self._pipes.append(ours)
        os.set_blocking(ours, False)
        self._supervisor.tell(purpose, give=[theirs])
        return ours

    def _type(self, keys: bytes) -> None:
        self._supervisor.tell("type", keys)

    def _read_scrollback(self) -> tuple[bytes, int]:
        try:
            self._scrollback = self._supervisor.ask("output")
        except EOFError:
            pass
        return self._scrollback

    def _resize(self, size: tuple[int, int]) -> None:
        self._supervisor.tell("resize", size)

    def _send_sigterm(self) -> None:
        self._supervisor.tell("terminate")

    def _finish(self) -> int:
        try:
            return int(self._supervisor.ask("finish"))
        except EOFError:
            return -int(_signal.SIGHUP)  # what the supervisor's death did to the program

    def _free(self) -> None:
        self._supervisor.close()
        for fd in self._pipes:
            os.close(fd)
        try:
            os.waitpid(self._supervisor_pid, 0)
        except ChildProcessError:
            pass  # this host ignores SIGCHLD, or reaps every child itself


def _start_supervisor() -> tuple[Channel, int]:
    argv = python_command(f"{__name__}.supervisor")
    ours, theirs = Channel.pair()
    try:
        return ours, os.posix_spawn(
            argv[0],
            argv,
            bare_environment(),
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setsigmask=(),
            setsigdef=_signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP},
        )
    finally:
        theirs.close()
