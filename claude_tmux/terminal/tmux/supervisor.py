"""The process that holds the program's pty: to `TmuxTerminal` what csrc/ is to `NativeTerminal`.

It copies between the pty and the pane, keeps the scrollback and the raw log, and answers the
host. It hangs up on the program once nobody is left to work it: the host, or a person at the pane.
A run that needs no person outlives its pane, since any watcher can crash the whole server (tmux
3.3a does, if a window is resized just as it detaches).
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import os
import select
import termios
import time

from claude_tmux.terminal.base import SCROLLBACK
from claude_tmux.terminal.tmux.channel import Channel, Refusal
from claude_tmux.terminal.tmux.end import End
from claude_tmux.terminal.tmux.start import start_program, start_session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PTY_BACKLOG = 256 * 1024  # more than any kernel holds for a pty
_FOCUS_IN, _FOCUS_OUT = b"\x1b[I", b"\x1b[O"
_GRACE = 5  # seconds for a program to end after a hang-up, and for tmux to drop the pane


class Supervisor:
    """The public methods are the messages that the host and the pane send."""

    def __init__(self, host: Channel) -> None:
        self._host: Channel | None = host
        self._pane: Channel | None = None
        self._pid = 0  # while the program runs
        self._exit_code = 0
        self._released = self._needs_person = False
        self._kill_at: float | None = None
        self._scrollback = bytearray()
        self._master = self._pty = self._tty = End()
        self._changed = self._ended = self._log = self._hold = End()
        self._child_signals, wakeup = map(End, os.pipe())
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.set_wakeup_fd(wakeup.fileno())

    def run(self) -> None:
        while self._host or self._pid:
            self._step()

    # From the host

    def report_changes(self, pipe: int) -> None:
        self._changed = End(pipe)

    def report_end(self, pipe: int) -> None:
        self._ended = End(pipe)

    def log(self, file: int) -> None:
        self._log = End(file)

    def start(self, program: tuple[Any, ...], new_session: list[bytes], path: bytes) -> int:
        """One message for both, so that no output is read before there is a pane to show it."""
        self._pid, master = start_program(*program)
        # Two copies, so that a program which closes its tty and goes on is not hung up on.
        self._master, self._pty = End(master), End(os.dup(master))
        os.chdir("/")  # neither we nor the server may keep the caller's disk busy
        self._pane = start_session(new_session, path)
        if not self._pane.serve(self):
            raise Refusal("tmux", "its pane closed at once")
        return self._pid

    def type(self, keys: bytes) -> None:
        self._pty.write(keys)

    def output(self) -> bytes:
        return bytes(self._scrollback)

    def terminate(self) -> None:
        if self._pid:
            os.kill(self._pid, _signal.SIGTERM)

    def finish(self) -> int:
        if self._pid and not self._released:
            self._kill()
        return self._exit_code

    def need_person(self, needed: bool) -> None:
        self._needs_person = needed
        if needed and not self._pane:
            self._hang_up()

    def release(self, hold: int = -1) -> None:
        self._released = True
        self.need_person(True)
        self._log.close()
        self._hold = End(hold)
        if not self._pid:
            self._hold.close()

    # From the pane

    def adopt_tty(self, tty: int) -> None:
        self._tty = End(tty)

    def follow_size(self) -> None:
        if self._released and self._tty and self._pty:
            winsize = fcntl.ioctl(self._tty, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self._pty, termios.TIOCSWINSZ, winsize)

    # The loop

    def _step(self) -> None:
        """Wait for something to happen, and deal with it."""
        pty, tty = self._pty, self._tty
        # Read from one side only when the other has taken everything, so that memory stays flat.
        sources = [self._host, self._pane, self._child_signals]
        sources += [None if tty.unsent else pty, None if pty.unsent else tty]
        sinks = [end for end in (pty, tty) if end.unsent]
        timeout = None if self._kill_at is None else max(0, self._kill_at - time.monotonic())
        readable, writable, _ = select.select(
            [each for each in sources if each], sinks, [], timeout
        )

        for end in writable:
            end.write()
        if pty in readable:
            self._absorb()
        if tty in readable:
            self._pass_on(tty.read())
        if self._pane and self._pane in readable and not self._pane.serve(self):
            self._close_pane()
            self.need_person(self._needs_person)
        if self._host and self._host in readable and not self._host.serve(self):
            self._lose_host()
        if self._child_signals in readable:
            self._child_signals.read()
            self._reap(os.WNOHANG)
        if self._kill_at is not None and time.monotonic() >= self._kill_at:
            self._kill()

    def _absorb(self) -> int:
        data = self._pty.read()
        if data:
            self._scrollback += data
            del self._scrollback[:-SCROLLBACK]
            self._tty.write(data)
            self._log.write(data)
            if self._log.unsent:
                self._log.close()  # a full disk ends the log, not the run
            if not self._changed.unsent:  # a pipe that is full is readable already
                self._changed.write(b".")
        return len(data)

    def _pass_on(self, keys: bytes) -> None:
        if not self._released:  # tmux reports a watcher's coming and going past every guard
            keys = keys.replace(_FOCUS_IN, b"").replace(_FOCUS_OUT, b"")
        self._pty.write(keys)

    def _lose_host(self) -> None:
        self._host = None
        self._changed.close()
        self._ended.close()
        if not self._released:
            self._hang_up()

    def _hang_up(self) -> None:
        self._close_pane()
        self._pty.close()
        self._master.close()
        if self._pid and self._kill_at is None:
            self._kill_at = time.monotonic() + _GRACE

    def _kill(self) -> None:
        os.killpg(self._pid, _signal.SIGKILL)
        self._reap(0)

    def _reap(self, options: int) -> None:
        if not self._pid:
            return
        found, status = os.waitpid(self._pid, options)
        if not found:
            return
        self._pid, self._kill_at = 0, None
        self._exit_code = os.waitstatus_to_exitcode(status)
        # The last words. There is a limit because a grandchild could go on writing for ever.
        left = _PTY_BACKLOG
        while left > 0 and (count := self._absorb()):
            left -= count
        self._hold.close()
        self._hang_up()
        self._ended.write(b".")

    def _close_pane(self) -> None:
        if self._pane:
            self._pane.close()
            self._pane = None
        # tmux closes the tty as it ends the session, whose name is then free.
        while self._tty and select.select([self._tty], [], [], _GRACE)[0]:
            self._tty.read()
        self._tty.close()


def main() -> None:
    os.setsid()  # Ctrl-C at the host's terminal is for the host to deal with
    for fd in map(int, os.listdir("/dev/fd")):
        if fd > 2:
            os.closerange(fd, fd + 1)  # unlike `close`, it forgives the listing's own descriptor
    host = Channel(_socket.socket(fileno=os.dup(0)))
    os.dup2(1, 0)  # /dev/null: tmux must not inherit the channel
    Supervisor(host).run()
    os._exit(0)  # the host is waiting, and Python's own clean-up would do nothing for it
