"""The daemon's start. Like the command, it launches Claude Code first and imports afterwards."""

from __future__ import annotations

import os
import sys

from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.runs.folder import RunFolder
from claude_tmux.sockets import Listener
from claude_tmux.warm import wire
from claude_tmux.warm.rendezvous import ADDRESS


def main() -> None:
    """Our starter sends our name and its options on stdin, and waits for a byte on stdout."""
    _leave_the_starter()
    with open(0, "rb", 0, closefd=False) as stdin:
        name, fields = wire.receive(stdin.readinto)
    options = wire.unpack_options(fields)
    folder = RunFolder(options.env, name)
    try:
        listener = Listener(os.path.join(folder.path, "socket"))
        folder.write(ADDRESS, f"{listener.token} {listener.address}")
        os.write(1, b"\n")
        with open(os.devnull, "r+b") as nothing:
            for descriptor in (0, 1):
                os.dup2(nothing.fileno(), descriptor)
        try:
            head_start = Launch(options)
        except ClaudeTmuxError:
            head_start = None  # the call will run into it again, and report it
        from claude_tmux.warm.service import serve

        serve(listener, folder, head_start)
    finally:
        folder.close()
    os._exit(0)


def _leave_the_starter() -> None:
    """Keep none of its terminal, folder or pipes, and leave it no child to reap."""
    if sys.platform != "win32":
        os.setsid()
        if os.fork():
            os._exit(0)
        os.chdir("/")
        os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
