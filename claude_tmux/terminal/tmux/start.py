"""The two things that a supervisor starts: the program, and a tmux session to show it in."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import marshal
import os
import select
import sys
import termios

from claude_tmux.terminal.tmux.channel import Channel, Refusal

_PATIENCE = 30  # seconds for tmux to answer, and then for its pane to
_ATTEMPTS = 10
# What a client says when the server it reached was just leaving, having lost its last session.
_SERVER_LEFT = ("server exited", "lost server", "no server running")


def start_program(
    argv: list[bytes],
    env: dict[bytes, bytes],
    cwd: bytes,
    stdin: bytes | None,
    size: tuple[int, int],
) -> tuple[int, int]:
    """Returns the pid and the pty's master. A supervisor has one thread, so Python can fork."""
    failures, report = os.pipe()
    try:
        pid, master = os.forkpty()
    except OSError as error:
        raise Refusal("pty", error.strerror) from None
    if pid == 0:
        step = "pty"
        try:
            winsize = b"".join(n.to_bytes(2, sys.byteorder) for n in (size[1], size[0], 0, 0))
            fcntl.ioctl(0, termios.TIOCSWINSZ, winsize)
            step = "stdin"
            if stdin is not None:
                os.dup2(os.open(stdin, os.O_RDONLY), 0)
            else:  # as in csrc/child.c
                fcntl.ioctl(0, termios.TIOCEXCL)
            step = "cwd"
            os.chdir(cwd)
            step = "exec"
            for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
                _signal.signal(ignored_by_python, _signal.SIG_DFL)
            os.execve(argv[0], argv, env)
        except (OSError, ValueError) as error:
            os.write(report, marshal.dumps((step, getattr(error, "strerror", str(error)))))
        finally:
            os._exit(127)

    os.close(report)
    with open(failures, "rb") as pipe:
        failure = pipe.read()  # a successful exec just closes it
    if failure:
        os.waitpid(pid, 0)
        raise Refusal(*marshal.loads(failure))
    os.set_inheritable(master, False)
    return pid, master


def start_session(new_session: list[bytes], path: bytes) -> Channel:
    """Run tmux, and return the connection that its pane makes to `path`."""
    listener = _socket.socket(_socket.AF_UNIX)
    try:
        listener.bind(path)
    except OSError as error:
        raise Refusal("tmux", f"{error}. Set TMUX_TMPDIR to another place") from None
    try:
        listener.listen()
        for _ in range(_ATTEMPTS):
            complaint = _run(new_session)
            if complaint is None or not complaint.startswith(_SERVER_LEFT):
                break
        if complaint is not None:
            raise Refusal("tmux", complaint)
        if not select.select([listener], [], [], _PATIENCE)[0]:
            raise Refusal("tmux", f"its pane could not run {sys.executable}")
        fd, _ = listener._accept()  # type: ignore[attr-defined]
        return Channel(_socket.socket(fileno=fd))
    except OSError as error:
        raise Refusal("tmux", error.strerror) from None
    finally:
        listener.close()
        os.unlink(path)


def _run(argv: list[bytes]) -> str | None:
    """Run a tmux client. Returns what it said if it failed."""
    ours, theirs = os.pipe()
    streams = [(os.POSIX_SPAWN_DUP2, theirs, 2)]
    pid = os.posix_spawn(argv[0], argv, os.environ, file_actions=streams)
    os.close(theirs)
    with open(ours, errors="replace") as stderr:
        if select.select([stderr], [], [], _PATIENCE)[0]:
            said = stderr.read().strip()
        else:
            os.kill(pid, _signal.SIGKILL)
            said = "the server does not answer"
    return said if os.waitpid(pid, 0)[1] else None
