"""Terminals that host a program, and the choice between them. `tmux/` shows one to a person."""

from __future__ import annotations

import sys

from claude_tmux.errors import StartupError, UsageError
from claude_tmux.terminal.base import Program, Terminal

__all__ = ["BACKENDS", "NO_TMUX_ON_WINDOWS", "Program", "Terminal", "spawn"]

BACKENDS = ("auto", "native", "tmux", "conpty")
NO_TMUX_ON_WINDOWS = "tmux does not run on Windows: to watch a run, use WSL"

_BUILD_IT = "install a C compiler and Python's headers, then reinstall claude-tmux"


def spawn(backend: str, program: Program) -> Terminal:
    """Start `program` in the terminal that `backend` names."""
    if backend not in BACKENDS:
        raise UsageError(f"unknown back end {backend!r}: choose from {', '.join(BACKENDS)}")

    if sys.platform == "win32":
        if backend == "tmux":
            raise UsageError(NO_TMUX_ON_WINDOWS)
        if backend == "native":
            raise UsageError("the native back end does not run on Windows: use conpty, or WSL")
        from claude_tmux.terminal.conpty import ConptyTerminal

        return ConptyTerminal(program)
    else:
        if backend == "conpty":
            raise UsageError("the conpty back end runs only on Windows: use native or tmux")
        if backend != "tmux":
            try:
                from claude_tmux.terminal.native import NativeTerminal
            except ImportError:
                if backend == "native":
                    raise StartupError(f"the native terminal is not built: {_BUILD_IT}") from None
            else:
                return NativeTerminal(program)

        from claude_tmux.terminal.supervised import SupervisedTerminal

        return SupervisedTerminal(program)
