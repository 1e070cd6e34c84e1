"""Finding the daemon, or starting it.

A daemon has a run's folder, which is swept up like any other if it is killed. The folder's name
says whom it serves, so after an upgrade, or in another sandbox, a client finds none and starts
its own.
"""

from __future__ import annotations

import os
import sys
from binascii import crc32

import claude_tmux
from claude_tmux.config import Config
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import Miss, security, spawning, wire
from claude_tmux.registry import GRACE
from claude_tmux.registry.folder import is_elevated, root, sweep, wait_for_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Callable

# These outlast the call, write beside it or act at the start, so they gain nothing from a daemon.
_COLD_FLAGS = ("keep", "worktree", "raw_log", "debug_file", "session_mirror", "resume_session_at")


def host_for(config: Config, on_miss: Callable[[str], None]) -> socket | None:
    """A connection to a host in another process, or None if the caller is to be its own."""
    try:
        if config.warm:
            return _reach(config)
    except Miss as miss:
        if config.trace:
            on_miss(wire.trace_line(f"miss: {miss}", config))
    return spawning.solo(config) if config.detach or config.keep else None


def _reach(config: Config) -> socket:
    """A connection to a daemon that will take this call. `Miss` if the call must run here."""
    _check_it_can_travel(config)
    try:
        folder, name = root(config.env), _daemon_name()
        for _ in range(2):  # one that is just exiting hangs up on us
            if dialled := _dial(folder, name) or _start(folder, name, config):
                if dialled[1] == wire.WELCOME:
                    return dialled[0]
                dialled[0].close()
                is_full = dialled[1] == wire.FULL
                why = "is out of descriptors" if is_full else "is in another sandbox"
                raise Miss(f"the daemon {why}")
    except OSError as error:
        raise Miss(f"cannot reach the daemon: {error}") from None
    raise Miss("the daemon did not start")


def end(env: dict[str, str], name: str) -> None:
    """Have every daemon end an idle run, by its id.

    For "daemon", it ends all that are idle and exits after its calls. "all" ends those too.
    """
    for folder in sweep(root(env)):
        try:
            if dialled := wire.dial(folder, wire.ADDRESS):
                dialled[0].settimeout(2 * GRACE)
                dialled[0].sendall(wire.frame("end", name))
                dialled[0].recv(1)  # it hangs up when it is done
                dialled[0].close()
        except OSError:
            continue


def _check_it_can_travel(config: Config) -> None:
    if is_elevated():
        raise Miss("any program of the user's could reach a daemon that is elevated")
    for field in _COLD_FLAGS:
        if config.given(field) is not None:
            raise Miss(f"{BY_FIELD[field].name} needs a Claude Code of its own")
    for flag, _ in spawning.private_files(config):
        raise Miss(f"{flag} names a file that only this process has")


def _daemon_name() -> str:
    installed = os.stat(claude_tmux.__file__)
    version = claude_tmux.__file__, installed.st_mtime_ns, installed.st_ino
    identity = sys.executable, sys.version, sys.getfilesystemencoding(), version, security.own()
    return f"warm{crc32(ascii(identity).encode()):08x}"


def _dial(folder: str, name: str) -> tuple[socket, bytes] | None:
    found = (os.path.join(folder, entry) for entry in os.listdir(folder) if entry.startswith(name))
    return next(filter(None, (wire.dial(path, wire.ADDRESS) for path in found)), None)


def _start(folder: str, name: str, config: Config) -> tuple[socket, bytes] | None:
    """Start a daemon, unless another client did while we waited for the lock."""
    lock = wait_for_lock(folder, "warm.lock")
    try:
        sweep(folder)
        if dialled := _dial(folder, name):
            return dialled
        kind, path = spawning.spawn("daemon", config, name)
        return wire.dial(path, wire.ADDRESS) if kind else None
    finally:
        os.close(lock)
