"""A process's security context: the user, sandbox, limits and umask that its children inherit.

The daemon starts Claude Code in its own, so it serves only callers that have the same.
Others start a daemon of their own. A run that exists already asks less, so that a job from cron can
be reached from a login shell: its visitors must be confined as it is, but may have other limits.
"""

from __future__ import annotations

import os
import sys

from claude_tmux.errors import UsageError

_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
_FILES = ("status", "limits", "cgroup", "attr/current")
_CONFINEMENT = (b"Uid", b"Gid", b"Groups", b"CapEff", b"NoNewPrivs", b"Seccomp")
_STATUS = (*_CONFINEMENT, b"Umask", b"Cap", b"Cpus_allowed:")
# Where a process was begun decides whether it gets the Keychain, and which privacy grants.
MACOS_SESSION = ("SECURITYSESSIONID", "XPC_SERVICE_NAME", "__CFBundleIdentifier")
_RESOURCES = ("limits", "cgroup")


def own() -> list[object]:
    """This process's, as far as it can tell at no cost."""
    if sys.platform == "win32":
        return [os.environ.get("SESSIONNAME")]
    elif sys.platform == "linux":
        return [*_of(os.getpid()), os.nice(0)]
    else:
        import resource

        os.umask(umask := os.umask(0o077))
        limits = [resource.getrlimit(limit) for limit in range(resource.RLIMIT_NOFILE + 1)]
        login = [os.environ.get(name) for name in MACOS_SESSION], "SSH_CONNECTION" in os.environ
        return [umask, os.getegid(), os.getgroups(), os.nice(0), limits, login]


def check(pid: int | None, run_id: str, acts: bool) -> None:
    """Raise unless this process may look at a run, or if it `acts`, steer it and answer it."""
    if not shared_with(pid, is_exact=False):
        raise UsageError(
            "the run is in another sandbox, or has other privileges, than this command"
        )
    if acts:
        from claude_tmux.registry.lineage import is_from_a_run

        if pid is None or is_from_a_run(pid, run_id):
            raise UsageError("a command that a run has started cannot steer it or answer for it")


def shared_with(pid: int | None, is_exact: bool = True) -> bool:
    """Whether the system, and not just the caller, says that it has our context."""
    if sys.platform == "linux":
        return bool(pid and _of(pid, is_exact) == _of(os.getpid(), is_exact))
    elif sys.platform == "darwin":
        import ctypes

        # Two sandboxes cannot be compared, so neither end may be in one.
        is_sandboxed = ctypes.CDLL(None).sandbox_check
        return not any(is_sandboxed(each, None, 0) for each in (pid, os.getpid()))
    else:
        return True


def _of(pid: int, is_exact: bool = True) -> list[object]:
    files = [name for name in _FILES if is_exact or name not in _RESOURCES]
    names = ("root", *(f"ns/{name}" for name in _NAMESPACES), *files)
    return [_fact(pid, name, _STATUS if is_exact else _CONFINEMENT) for name in names]


def _fact(pid: int, name: str, fields: tuple[bytes, ...]) -> object:
    path = f"/proc/{pid}/{name}"
    try:
        if name not in _FILES:
            found = os.stat(path)
            return found.st_dev, found.st_ino
        with open(path, "rb") as file:
            return [line for line in file if name != "status" or line.startswith(fields)]
    except OSError:
        return None
