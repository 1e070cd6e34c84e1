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
from claude_tmux import flags
from claude_tmux.options import Options
from claude_tmux.runs import GRACE
from claude_tmux.runs.folder import root, sweep
from claude_tmux.sockets import connect
from claude_tmux.warm import Miss, powers, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket

ADDRESS = "address"  # a file in the daemon's folder: its token, then where it listens

_PATIENCE = 10  # seconds for a daemon to answer
# These outlast the call or write beside it, so they gain nothing from a daemon.
_COLD_FLAGS = ("--keep", "--worktree", "--raw-log", "--debug-file")
# All that the daemon keeps of its starter's environment. Each call brings its own.
_INHERITED = (
    *("PATH", "HOME", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"),
    *("TMPDIR", "TEMP", "LOCALAPPDATA", "SYSTEMROOT", "PATHEXT", "LD_LIBRARY_PATH"),
)


def reach(options: Options) -> socket:
    """A connection to a daemon that will take this call. `Miss` if the call must run here."""
    _check_it_can_travel(options)
    try:
        folder, name = root(options.env), _daemon_name()
        for _ in range(2):  # one that is just exiting hangs up on us
            dialled = _dial(folder, name) or _start(folder, name, options)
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


def _check_it_can_travel(options: Options) -> None:
    for name, values in options.flags.items():
        if name in _COLD_FLAGS:
            raise Miss(f"{name} needs a Claude Code of its own")
        is_ours = flags.FLAGS[name].role == flags.CALL
        if not is_ours and any(v.startswith(("/dev/std", "/dev/fd/", "/proc/")) for v in values):
            raise Miss(f"{name} names a file that only this process has")


def _daemon_name() -> str:
    installed = os.stat(claude_tmux.__file__)
    version = claude_tmux.__file__, installed.st_mtime_ns, installed.st_ino
    identity = sys.prefix, sys.version, sys.getfilesystemencoding(), version, powers.own()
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


def _start(folder: str, name: str, options: Options) -> tuple[socket, bytes] | None:
    """Start a daemon, unless another client did while we waited for the lock."""
    from claude_tmux.claude.program import python_command

    lock = _lock(folder)
    try:
        sweep(folder)
        if dialled := _dial(folder, name):
            return dialled
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        env |= {key: options.env[key] for key in ("TMUX_TMPDIR",) if key in options.env}
        first_call = wire.frame(name, wire.pack_options(options))
        _spawn(python_command("claude_tmux.warm.daemon"), env, first_call)
        return _dial(folder, name)
    finally:
        os.close(lock)


if sys.platform == "win32":

    def _lock(folder: str) -> int:
        import msvcrt

        lock = os.open(os.path.join(folder, "warm.lock"), os.O_CREAT | os.O_RDWR)
        try:
            msvcrt.locking(lock, msvcrt.LK_LOCK, 1)
        except OSError:
            os.close(lock)
            raise
        return lock

    def _spawn(argv: list[str], env: dict[str, str], first_call: bytes) -> None:
        """Return once the daemon listens, or has died."""
        import subprocess

        # With no console at all, each program that the daemon ran would open a window.
        daemon = subprocess.Popen(
            argv,
            env=env,
            cwd=os.path.abspath(os.sep),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        assert daemon.stdin and daemon.stdout
        daemon.returncode = 0  # it is not ours to wait for
        with daemon.stdin, daemon.stdout:
            daemon.stdin.write(first_call)
            daemon.stdin.flush()
            daemon.stdout.read(1)

else:

    def _lock(folder: str) -> int:
        import fcntl

        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def _spawn(argv: list[str], env: dict[str, str], first_call: bytes) -> None:
        """Return once the daemon listens, or has died. `subprocess` is too slow an import."""
        import _socket

        ours, theirs = _socket.socketpair()
        streams = [
            (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
            (os.POSIX_SPAWN_DUP2, theirs.fileno(), 1),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
        ]
        try:
            try:
                parent = os.posix_spawn(argv[0], argv, env, file_actions=streams, setsigmask=())
            finally:
                theirs.close()
            ours.settimeout(_PATIENCE)
            ours.sendall(first_call)
            ours.recv(1)
            os.waitpid(parent, 0)
        except ChildProcessError:
            pass  # our host reaps its children itself
        finally:
            ours.close()
