"""The command's end of a warm call. It only moves bytes, and every import here is on the clock.

The streams stay in this process, so the daemon never holds a caller's pipe. Threads do all that
can block, which leaves the main one free for signals and the deadline.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import time

from claude_tmux.cli import prompt, stdio
from claude_tmux.errors import ClaudeTmuxError, RunTimeoutError, SignalError
from claude_tmux.options import Options
from claude_tmux.runs import GRACE
from claude_tmux.warm import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket

_TICK = 0.2  # seconds: Windows interrupts no wait for a signal
_STUCK = 1  # seconds that a reader may hold up a call that should have ended


class Client:
    def __init__(self, connection: socket, options: Options) -> None:
        self._connection = connection
        self._options = options
        self._sending = _thread.RLock()  # one signal's handler may interrupt another's
        self._running = _thread.allocate_lock()
        self._exit_code = 1
        self._broken: ClaudeTmuxError | None = None  # why stdout takes no more
        self._writing_since: float | None = None
        self._deadline = time.monotonic() + float(options.get("--timeout", "inf"))
        self._code_at_deadline = RunTimeoutError.exit_code

    def call(self, text: str | None, began: float) -> int:
        """Make the call, and return its exit code. Without `text`, the prompt is on stdin."""
        options = self._options
        request = {"options": wire.pack_options(options), "began": began}
        self._send("call", request | {"has_person": stdio.has_person(options.env)})
        if text is None:
            _thread.start_new_thread(self._pass_input, ())
        else:
            self._send("prompt", text)
        for number, error in stdio.stop_signals().items():
            _signal.signal(number, lambda *_, error=error: self._interrupt(error))
        self._running.acquire()
        _thread.start_new_thread(self._pass_output, ())
        while not self._running.acquire(timeout=_TICK):
            now = time.monotonic()
            reader_is_stuck = now - (self._writing_since or now) > _STUCK
            if now > self._deadline + (0 if reader_is_stuck else 2 * GRACE):
                return self._code_at_deadline
        return self._broken.exit_code if self._broken else self._exit_code

    def _interrupt(self, error: SignalError) -> None:
        self._deadline = min(self._deadline, time.monotonic())
        self._code_at_deadline = error.exit_code
        self._send("stop", wire.pack_error(error))

    def _pass_input(self) -> None:
        if self._options.streams_input:
            while piece := stdio.read():
                self._send("input", piece)
            self._send("input", b"")
            return
        try:
            self._send("prompt", prompt.read(self._options))
        except ClaudeTmuxError as error:
            self._send("stop", wire.pack_error(error))

    def _pass_output(self) -> None:
        try:
            self._exit_code = self._follow()
        except ClaudeTmuxError as error:
            from claude_tmux.cli.formats import Format

            self._exit_code, form = error.exit_code, Format(self._options)
            results = wire.last_words(self._options, error)
            self._write("out", b"".join(map(form.take, results)) + form.end())
            self._write("err", stdio.explain(error))
        finally:
            self._running.release()

    def _follow(self) -> int:
        while True:
            try:
                kind, value = wire.receive(self._connection.recv_into)
            except (EOFError, OSError):
                raise wire.lost() from None
            if kind == "exit":
                return int(value)
            if kind == "failed":
                raise wire.unpack_error(value)
            if kind == "confirm":
                _thread.start_new_thread(self._ask, (value,))
            else:
                self._write(kind, value)

    def _ask(self, question: str) -> None:
        self._send("answer", stdio.confirm(question))

    def _write(self, stream: str, data: bytes) -> None:
        if self._broken:
            return
        self._writing_since = time.monotonic()
        try:
            (stdio.out if stream == "out" else stdio.err)(data)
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
