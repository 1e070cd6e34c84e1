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
from claude_tmux.config import AtLaunch, Config
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import Miss, security, wire
from claude_tmux.registry import GRACE
from claude_tmux.registry.folder import root, sweep
from claude_tmux.sockets import connect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket

ADDRESS = "address"  # a file in the daemon's folder: its token, then where it listens

_PATIENCE = 10  # seconds for a daemon to answer
# These outlast the call, write beside it or act at the start, so they gain nothing from a daemon.
_COLD_FLAGS = ("keep", "worktree", "raw_log", "debug_file", "session_mirror", "resume_session_at")
# All that the daemon keeps of its starter's environment. Each call brings its own.
_INHERITED = (
    *("PATH", "HOME", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"),
    *("TMPDIR", "TEMP", "LOCALAPPDATA", "SYSTEMROOT", "PATHEXT", "LD_LIBRARY_PATH"),
)


def reach(config: Config) -> socket:
    """A connection to a daemon that will take this call. `Miss` if the call must run here."""
    _check_it_can_travel(config)
    try:
        folder, name = root(config.env), _daemon_name()
        for _ in range(2):  # one that is just exiting hangs up on us
            dialled = _dial(folder, name) or _start(folder, name, config)
            if dialled and (verdict := _greet(*dialled)):
                if verdict == wire.WELCOME:
                    return dialled[0]
                dialled[0].close()
                raise Miss("the daemon is in another sandbox")
    except OSError as error:
        raise Miss(f"cannot reach the daemon: {error}") from None
    raise Miss("the daemon did not start")


def end(env: dict[str, str], name: str) -> None:
    """Have every daemon end the run of this name if it is waiting there, or "all" and exit."""
    for folder in sweep(root(env)):
        try:
            if (dialled := _dial(*os.path.split(folder))) and _greet(*dialled):
                dialled[0].settimeout(2 * GRACE)
                dialled[0].sendall(wire.frame("end", name))
                dialled[0].recv(1)  # it hangs up when it is done
                dialled[0].close()
        except OSError:
            continue


def _check_it_can_travel(config: Config) -> None:
    for field in (*AtLaunch.__annotations__, *config.others):
        if field in BY_FIELD and (values := config.given(field)) is not None:
            if field in _COLD_FLAGS:
                raise Miss(f"{BY_FIELD[field].name} needs a Claude Code of its own")
            if any(str(value).startswith(("/dev/std", "/dev/fd/", "/proc/")) for value in values):
                raise Miss(f"{BY_FIELD[field].name} names a file that only this process has")


def _daemon_name() -> str:
    installed = os.stat(claude_tmux.__file__)
    version = claude_tmux.__file__, installed.st_mtime_ns, installed.st_ino
    identity = sys.prefix, sys.version, sys.getfilesystemencoding(), version, security.own()
    return f"warm{crc32(ascii(identity).encode()):08x}"


def _dial(folder: str, name: str) -> tuple[socket, bytes] | None:
    for entry in os.listdir(folder):
        if entry.startswith(name):
            try:
                with open(os.path.join(folder, entry, ADDRESS), "rb") as file:
                    token, _, address = file.read().partition(b" ")
                return connect(os.fsdecode(address)), token
            except OSError:
                continue
    return None


def _greet(connection: socket, token: bytes) -> bytes | None:
    """The daemon's verdict on us, or None, with the connection closed, if it is no daemon."""
    try:
        connection.settimeout(_PATIENCE)
        connection.sendall(token[: wire.HALF])
        reply = wire.exactly(connection.recv_into, wire.HALF + 1)
        if reply[:-1] == token[wire.HALF :]:
            connection.settimeout(None)
            return bytes(reply[-1:])
    except (EOFError, ConnectionError):
        pass
    except OSError:
        connection.close()
        raise
    connection.close()
    return None


def _start(folder: str, name: str, config: Config) -> tuple[socket, bytes] | None:
    """Start a daemon, unless another client did while we waited for the lock."""
    from claude_tmux.own_programs import python_command

    lock = _lock(folder)
    try:
        sweep(folder)
        if dialled := _dial(folder, name):
            return dialled
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        env |= {key: config.env[key] for key in ("TMUX_TMPDIR",) if key in config.env}
        first_call = wire.call(config, renders=False)
        _spawn(python_command("claude_tmux.host.daemon", name), env, first_call)
        return _dial(folder, name)
    finally:
        os.close(lock)


def _lock(folder: str) -> int:
    lock = os.open(os.path.join(folder, "warm.lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock, msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        os.close(lock)
        raise
    return lock


def _spawn(argv: list[str], env: dict[str, str], first_call: bytes) -> None:
    """Return once the daemon listens, or has died."""
    import subprocess
    from subprocess import DEVNULL, PIPE

    # On Windows, with no console at all, each program that the daemon ran would open a window.
    flags, top = getattr(subprocess, "CREATE_NO_WINDOW", 0), os.path.abspath(os.sep)
    daemon = subprocess.Popen(
        argv, env=env, cwd=top, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, creationflags=flags
    )
    assert daemon.stdin and daemon.stdout
    with daemon.stdin, daemon.stdout:
        daemon.stdin.write(first_call)
        daemon.stdin.flush()
        daemon.stdout.read(1)
    # On POSIX it has forked, and this half has ended. On Windows it is not ours to wait for.
    daemon.returncode = 0 if sys.platform == "win32" else daemon.wait()
