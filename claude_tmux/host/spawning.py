"""Starting a host in a process of its own. It gets the first call on stdin, and replies once."""

from __future__ import annotations

import os
import sys

from claude_tmux.config import AtLaunch, Config
from claude_tmux.errors import StartupError, UsageError
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import security, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Iterator, Sequence

SOLO = "solo"  # a file like `wire.ADDRESS`

_DESCRIPTOR = "/dev/fd/"
# All that a host keeps of its starter's environment. Each call brings its own.
_INHERITED = (
    *("PATH", "HOME", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"),
    *("TMPDIR", "TEMP", "LOCALAPPDATA", "SYSTEMROOT", "PATHEXT", "LD_LIBRARY_PATH", "COMSPEC"),
    *("SESSIONNAME", "SSH_CONNECTION", *security.MACOS_SESSION),
)


def private_files(config: Config) -> Iterator[tuple[str, str]]:
    """The flags whose values are files that only this process has, as `<(…)` gives."""
    for field in (*AtLaunch.__annotations__, *config.others):
        for value in (config.given(field) or ()) if field in BY_FIELD else ():
            if str(value).startswith(("/dev/std", _DESCRIPTOR, "/proc/")):
                yield BY_FIELD[field].name, value


def solo(config: Config) -> socket:
    """A connection to a new host, which is for this call alone."""
    descriptors = []
    for flag, path in private_files(config):
        number = path.removeprefix(_DESCRIPTOR).removeprefix("/proc/self/fd/")
        if not (number.isdecimal() and int(number) > 2):
            raise UsageError(f"{flag} names {path}, which the run would outlive: use a file")
        descriptors.append(int(number))
    try:
        kind, value = spawn("solo", config, descriptors=descriptors)
        if kind == "error":
            raise wire.unpack_error(value)
        if kind and (dialled := wire.dial(value, SOLO)):
            return dialled[0]
    except OSError as error:
        raise StartupError(f"cannot start the run's own process: {error}") from None
    raise StartupError("the run's own process ended as it started")


def spawn(module: str, config: Config, *args: str, descriptors: Sequence[int] = ()) -> wire.Frame:
    """The host's reply, which is empty if it has died."""
    import subprocess
    from subprocess import DEVNULL, PIPE

    from claude_tmux.own_programs import python_command

    env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    env |= {key: config.env[key] for key in ("TMUX_TMPDIR",) if key in config.env}
    host = subprocess.Popen(
        python_command(f"claude_tmux.host.{module}", *args),
        env=env,
        cwd=os.path.abspath(os.sep),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        pass_fds=descriptors,
        # On Windows, with no console at all, each program that it ran would open a window.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert host.stdin and host.stdout
    try:
        with host.stdin, host.stdout:
            host.stdin.write(wire.call(config, renders=False))
            host.stdin.flush()
            return wire.receive(host.stdout.readinto)  # type: ignore[attr-defined]
    except EOFError:
        return "", None
    finally:
        # On POSIX it has forked, and this half has ended. On Windows it is not ours to wait for.
        host.returncode = 0 if sys.platform == "win32" else host.wait()


def leave_the_starter() -> Config:
    """In the host: leave the starter's terminal, and leave it no child to reap."""
    if sys.platform != "win32":
        os.setsid()
        if os.fork():
            os._exit(0)
    with open(0, "rb", 0, closefd=False) as stdin:
        return Config(**wire.receive(stdin.readinto)[1][0])


def reply(kind: str, value: object) -> None:
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(wire.frame(kind, value))
    with open(os.devnull, "r+b") as nothing:
        for descriptor in (0, 1):
            os.dup2(nothing.fileno(), descriptor)
