"""The process that holds the program's pty. It does for `SupervisedTerminal` what csrc/ does for
`NativeTerminal`: it keeps the scrollback and the raw log, answers probes, and reports the exit.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import os
import select
import time

from claude_tmux.terminal.base import SCROLLBACK
from claude_tmux.terminal.supervised.channel import Channel
from claude_tmux.terminal.supervised.end import End
from claude_tmux.terminal.supervised.start import set_size, start_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PTY_BACKLOG = 256 * 1024  # more than any kernel holds for a pty
_GRACE = 5  # seconds for a program to end after a hang-up


class Supervisor:
    """The public methods, but for `run`, are the messages that the host sends."""

    def __init__(self, host: Channel) -> None:
        self._host: Channel | None = host
        self._pid = 0  # while the program runs
        self._exit_code = 0
        self._kill_at: float | None = None
        self._scrollback, self._total = bytearray(), 0
        self._master = self._pty = self._changed = self._ended = self._log = End()
        self._child_signals, wakeup = map(End, os.pipe())
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.set_wakeup_fd(wakeup.fileno())

    def run(self) -> None:
        while self._host or self._pid:
            self._step()

    def report_changes(self, pipe: int) -> None:
        self._changed = End(pipe)

    def report_end(self, pipe: int) -> None:
        self._ended = End(pipe)

    def log(self, file: int) -> None:
        self._log = End(file)

    def start(self, *program: Any) -> int:
        self._pid, master = start_program(*program)
        # Two copies, so that a program which closes its tty and goes on is not hung up on.
        self._master, self._pty = End(master), End(os.dup(master))
        os.chdir("/")  # or we would keep the caller's disk busy
        from claude_tmux.terminal.probes import ProbeScanner  # as the program boots

        self._probes = ProbeScanner(program[-1])
        return self._pid

    def type(self, keys: bytes) -> None:
        self._pty.write(keys)

    def output(self) -> tuple[bytes, int]:
        return bytes(self._scrollback), self._total

    def resize(self, size: tuple[int, int]) -> None:
        if self._master:
            set_size(self._master.fileno(), size)

    def terminate(self) -> None:
        if self._pid:
            os.kill(self._pid, _signal.SIGTERM)

    def finish(self) -> int:
        if self._pid:
            self._kill()
        return self._exit_code

    def _step(self) -> None:
        """Wait for something to happen, and deal with it."""
        pty = self._pty
        sources = [each for each in (self._host, self._child_signals, pty) if each]
        timeout = None if self._kill_at is None else max(0, self._kill_at - time.monotonic())
        readable, writable, _ = select.select(sources, [pty] if pty.unsent else [], [], timeout)

        if writable:
            pty.write()
        if pty in readable:
            self._absorb()
        if self._host and self._host in readable and not self._host.serve(self):
            self._host = None
            self._hang_up()
        if self._child_signals in readable:
            self._child_signals.read()
            self._reap()
        if self._kill_at is not None and time.monotonic() >= self._kill_at:
            self._kill()

    def _absorb(self) -> int:
        data = self._pty.read()
        if data:
            self._scrollback += data
            self._total += len(data)
            del self._scrollback[:-SCROLLBACK]
            if (answers := self._probes.scan(data.decode("latin-1"))) and not self._pty.unsent:
                self._pty.write(answers.encode())
            self._log.write(data)
            if self._log.unsent:
                self._log.close()  # a full disk ends the log, not the run
            if not self._changed.unsent:  # a pipe that is full is readable already
                self._changed.write(b".")
        return len(data)

    def _hang_up(self) -> None:
        self._pty.close()
        self._master.close()
        if self._pid and self._kill_at is None:
            self._kill_at = time.monotonic() + _GRACE

    def _kill(self) -> None:
        try:
            os.killpg(self._pid, _signal.SIGKILL)
        except (PermissionError, ProcessLookupError):
            pass  # macOS refuses a group that has only zombies
        # There a program cannot finish its exit until its output is read, so we may not block.
        self._reap()
        while self._pid:
            select.select([end for end in (self._child_signals, self._pty) if end], [], [])
            self._child_signals.read()
            self._absorb()
            self._reap()

    def _reap(self) -> None:
        if not self._pid:
            return
        found, status = os.waitpid(self._pid, os.WNOHANG)
        if not found:
            return
        self._pid, self._kill_at = 0, None
        self._exit_code = os.waitstatus_to_exitcode(status)
        # The last words. There is a limit because a grandchild could go on writing for ever.
        left = _PTY_BACKLOG
        while left > 0 and (count := self._absorb()):
            left -= count
        self._hang_up()
        self._ended.write(b".")


def main() -> None:
    os.setsid()  # Ctrl-C at the host's terminal is for the host to deal with
    for fd in map(int, os.listdir("/dev/fd")):
        if fd > 2:
            os.closerange(fd, fd + 1)  # unlike `close`, it forgives the listing's own descriptor
    host = Channel(_socket.socket(fileno=os.dup(0)))
    os.dup2(1, 0)  # /dev/null: the program must not inherit the channel
    Supervisor(host).run()
    os._exit(0)  # the host is waiting, and Python's own clean-up would do nothing for it
