"""A process's security context: the user, sandbox, limits and umask that its children inherit.

The daemon starts Claude Code in its own, so it serves only callers that have the same.
Others start a daemon of their own.
"""

from __future__ import annotations

import os
import sys

_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
_FILES = ("status", "limits", "cgroup", "attr/current")
_STATUS = (b"Umask", b"Uid", b"Gid", b"Groups", b"Cap", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed:")


def own() -> list[object]:
    """This process's, as far as it can tell at no cost."""
    if sys.platform == "win32":
        import ctypes

        return [os.environ.get("SESSIONNAME"), ctypes.windll.shell32.IsUserAnAdmin()]
    elif sys.platform == "linux":
        return [*_of(os.getpid()), os.nice(0)]
    else:
        import resource

        os.umask(umask := os.umask(0o077))
        limits = [resource.getrlimit(limit) for limit in range(resource.RLIMIT_NOFILE + 1)]
        return [umask, os.getegid(), os.getgroups(), os.nice(0), limits]


def shared_with(pid: int | None) -> bool:
    """Whether the system, and not just the caller, says that it has our context."""
    if sys.platform == "linux":
        return bool(pid and _of(pid) == _of(os.getpid()))
    elif sys.platform == "darwin":
        import ctypes

        # Two sandboxes cannot be compared, so neither end may be in one.
        is_sandboxed = ctypes.CDLL(None).sandbox_check
        return not any(is_sandboxed(each, None, 0) for each in (pid, os.getpid()))
    else:
        return True


def _of(pid: int) -> list[object]:
    return [_fact(pid, name) for name in ("root", *(f"ns/{n}" for n in _NAMESPACES), *_FILES)]


def _fact(pid: int, name: str) -> object:
    path = f"/proc/{pid}/{name}"
    try:
        if name not in _FILES:
            found = os.stat(path)
            return found.st_dev, found.st_ino
        with open(path, "rb") as file:
            return [line for line in file if name != "status" or line.startswith(_STATUS)]
    except OSError:
        return None
