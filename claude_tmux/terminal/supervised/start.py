"""How a supervisor starts its program."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import marshal
import os
import sys
import termios

from claude_tmux.terminal.supervised.channel import Refusal


def set_size(pty: int, size: tuple[int, int]) -> None:
    winsize = b"".join(n.to_bytes(2, sys.byteorder) for n in (size[1], size[0], 0, 0))
    fcntl.ioctl(pty, termios.TIOCSWINSZ, winsize)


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
            set_size(0, size)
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
