"""The terminal written in C: see csrc/terminal.h. Importing this fails if that was not built."""

from __future__ import annotations

import os

from claude_tmux.terminal._pty import ffi, lib
from claude_tmux.terminal.base import SCROLLBACK, Program
from claude_tmux.terminal.posix import PosixTerminal, encode_command, open_raw_log

_STEPS = {lib.TERM_PTY: "pty", lib.TERM_INPUT: "stdin", lib.TERM_CWD: "cwd", lib.TERM_EXEC: "exec"}


class NativeTerminal(PosixTerminal):
    """The fastest to start."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        argv, env = encode_command(program)
        owned: list[object] = []  # cffi frees memory that only C points to

        def string(text: str | bytes) -> object:
            owned.append(ffi.new("char[]", os.fsencode(text)))
            return owned[-1]

        def strings(texts: list[bytes]) -> object:
            owned.append(ffi.new("char *[]", [*map(string, texts), ffi.NULL]))
            return owned[-1]

        self._log_fd = open_raw_log(program)
        fields = {
            "argv": strings(argv),
            "envp": strings([b"%s=%s" % variable for variable in env.items()]),
            "cwd": string(program.cwd),
            "input": ffi.NULL if program.stdin is None else string(program.stdin),
            "columns": program.size[0],
            "rows": program.size[1],
            "scrollback": SCROLLBACK,
            "log_fd": self._log_fd,
        }
        failure = ffi.new("struct term_failure *")
        self._term = lib.term_open(ffi.new("struct term_program *", fields), failure)
        if not self._term:
            self._close_log()
            raise program.failure(_STEPS[failure.step], os.strerror(failure.error))
        self._pid = lib.term_pid(self._term)
        self._changed_fd = lib.term_changed_fd(self._term)
        self._ended_fd = lib.term_ended_fd(self._term)

    def _type(self, keys: bytes) -> None:
        lib.term_type(self._term, keys, len(keys))

    def _read_scrollback(self) -> tuple[bytes, int]:
        buffer, total = ffi.new("char[]", SCROLLBACK), ffi.new("unsigned long long *")
        return bytes(ffi.buffer(buffer, lib.term_output(self._term, buffer, total))), total[0]

    def _resize(self, size: tuple[int, int]) -> None:
        lib.term_resize(self._term, *size)

    def _send_sigterm(self) -> None:
        lib.term_terminate(self._term)

    def _finish(self) -> int:
        return int(lib.term_finish(self._term))

    def _free(self) -> None:
        lib.term_close(self._term)
        self._close_log()

    def _close_log(self) -> None:
        if self._log_fd >= 0:
            os.close(self._log_fd)
