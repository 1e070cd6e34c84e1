"""The daemon's start. Like the command, it launches Claude Code first and imports afterwards."""

from __future__ import annotations

import os
import sys

from claude_tmux.claude.history import resumed_id
from claude_tmux.claude.launch import Launch
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.host import wire
from claude_tmux.host.claim import holder
from claude_tmux.host.discovery import ADDRESS
from claude_tmux.registry.folder import RunFolder
from claude_tmux.sockets import Listener


def main(name: str) -> None:
    """Our starter sends its call on stdin, and waits for a byte on stdout."""
    if sys.platform != "win32":  # leave the starter's terminal, and leave it no child to reap
        os.setsid()
        if os.fork():
            os._exit(0)
    with open(0, "rb", 0, closefd=False) as stdin:
        config = Config(**wire.receive(stdin.readinto)[1][0])
    folder = RunFolder(config.env, name)
    try:
        listener = Listener(os.path.join(folder.path, "socket"))
        folder.write(ADDRESS, f"{listener.token} {listener.address}")
        os.write(1, b"\n")
        with open(os.devnull, "r+b") as nothing:
            for descriptor in (0, 1):
                os.dup2(nothing.fileno(), descriptor)
        try:
            head_start = None if holder(config, resumed_id(config)) else Launch(config)
        except ClaudeTmuxError:
            head_start = None  # the call will run into it again, and report it
        import asyncio

        from claude_tmux.host.service import Service

        asyncio.run(Service(folder).run(listener, head_start))
    finally:
        folder.close()
    os._exit(0)
