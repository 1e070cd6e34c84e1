"""Telling the commands that a run started from the user's other programs.

A command can drop its variables and leave its parent. On Linux it cannot raise a hard limit, so
there each Claude Code gets a lower one than its host has, for a resource that nothing counts.
"""

from __future__ import annotations

import contextlib
import sys

from claude_tmux.registry import MARK

_FILE_LOCKS = 10  # RLIMIT_LOCKS, which Linux has not enforced since 2.4.25
_HIGHEST = 2**31


def mark(pid: int) -> None:
    """Mark a Claude Code, and so all that it goes on to start."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError):  # it has ended, or is another user's
            resource.prlimit(pid, _FILE_LOCKS, (max(0, _limit(0) - 1),) * 2)


def is_from_a_run(pid: int, run_id: str) -> bool:
    """Whether this run started a process, or on Linux any run that did not start us."""
    import psutil

    try:
        if sys.platform == "linux" and _limit(pid) < _limit(0):
            return True
        process = psutil.Process(pid)
        for each in (process, *process.parents()):
            with contextlib.suppress(psutil.Error):
                if each.environ().get(MARK) == run_id:
                    return True
    except (psutil.Error, OSError):
        return True  # it has gone, so we cannot tell
    return False


if sys.platform == "linux":

    def _limit(pid: int) -> int:
        import resource

        hard = resource.prlimit(pid, _FILE_LOCKS)[1]
        return _HIGHEST if hard == resource.RLIM_INFINITY else min(hard, _HIGHEST)
