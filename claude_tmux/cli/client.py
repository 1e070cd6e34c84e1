"""The command's end of a call. It only moves bytes, and every import here is on the clock.

The streams stay with us, so a daemon never holds a caller's pipe, and a slow reader holds up no
host. Threads do all that can block, which leaves the main one free for signals.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import time

from claude_tmux.cli import prompt, stdio
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, RunTimeoutError, SignalError
from claude_tmux.host import wire
from claude_tmux.registry import GRACE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Callable

_TICK = 0.2  # seconds: Windows interrupts no wait for a signal
_STUCK = 1  # seconds that a reader may hold up a call that should have ended


class Client:
    def __init__(self, connection: socket, config: Config) -> None:
        self._connection = connection
        self._config = config
        self._sending = _thread.RLock()  # one signal's handler may interrupt another's
        self._running = _thread.allocate_lock()
        self._exit_code = 1
        self._broken: ClaudeTmuxError | None = None  # why stdout takes no more
        self._writing_since: float | None = None
        self._deadline = config.deadline  # the host keeps it; we act only if we cannot hear that
        self._code_at_deadline = RunTimeoutError.exit_code
        self._status_shown = False

    def call(self, text: str | None) -> int:
        """Make the call, and return its exit code. Without `text`, the prompt is on stdin."""
        has_person = stdio.has_person(self._config.env)
        self._connection.sendall(wire.call(self._config, renders=True, has_person=has_person))
        for number, error in stdio.stop_signals().items():
            _signal.signal(number, lambda *_, error=error: self._interrupt(error))
        if text is None:
            _thread.start_new_thread(self._pass_input, ())
        else:
            self._send("prompt", text)
        self._running.acquire()
        _thread.start_new_thread(self._pass_output, ())
        while not self._running.acquire(timeout=_TICK):
            now = time.time()
            reader_is_stuck = now - (self._writing_since or now) > _STUCK
            if now > self._deadline + (0 if reader_is_stuck else 2 * GRACE):
                return self._code_at_deadline
        return self._broken.exit_code if self._broken else self._exit_code

    def _interrupt(self, error: SignalError) -> None:
        self._deadline = min(self._deadline, time.time())
        self._code_at_deadline = error.exit_code
        self._send("stop", wire.pack_error(error))

    def _pass_input(self) -> None:
        if self._config.streams_input:
            while piece := stdio.read():
                self._send("input", piece)
            self._send("input", b"")
            return
        try:
            self._send("prompt", prompt.read(self._config))
        except ClaudeTmuxError as error:
            self._send("stop", wire.pack_error(error))

    def _pass_output(self) -> None:
        try:
            self._exit_code, error = self._follow()
            if error and str(error):
                self._write(stdio.err, stdio.explain(error))
            self._write(stdio.err, b"")
        finally:
            self._running.release()

    def _follow(self) -> tuple[int, ClaudeTmuxError | None]:
        while True:
            try:
                kind, value = wire.receive(self._connection.recv_into)
            except (EOFError, OSError):
                from claude_tmux.protocol.formats import Format

                error = wire.lost()
                if not self._config.detach:
                    for _, data in wire.ending(self._config, Format(self._config), error):
                        self._write(stdio.out, data)
                return error.exit_code, error
            if kind == "detached":
                self._write(stdio.out, stdio.line(value[1], prefix=False))
                return 0, None
            if kind == "exit":
                return value[0], value[1] and wire.unpack_error(value[1])
            if kind == "out":
                self._write(stdio.out, value)
            elif kind == "confirm":
                _thread.start_new_thread(self._ask, (value,))
            elif kind == "status":
                self._write(stdio.err, stdio.status_line(value))
                self._status_shown = True
            else:
                self._write(stdio.err, stdio.line(value, prefix=kind == "notice"))

    def _ask(self, question: str) -> None:
        self._send("answer", stdio.confirm(question))

    def _write(self, stream: Callable[[bytes], None], data: bytes) -> None:
        if self._broken:
            return
        self._writing_since = time.time()
        try:
            if self._status_shown:
                self._status_shown = False
                stdio.err(stdio.status_line(""))
            stream(data)
        except ClaudeTmuxError as error:
            self._broken = error
            self._send("stop", wire.pack_error(error))
            stdio.err(stdio.explain(error))
        self._writing_since = None

    def _send(self, kind: str, value: object) -> None:
        with self._sending:
            try:
                self._connection.sendall(wire.frame(kind, value))
            except OSError:
                pass  # `_follow` finds out too
