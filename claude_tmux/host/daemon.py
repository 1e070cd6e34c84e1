"""The daemon's start. Like the command, it launches Claude Code first and imports afterwards."""

from __future__ import annotations

import os

from claude_tmux.claude.history import resumed_id
from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.host import spawning, wire
from claude_tmux.host.claim import holder
from claude_tmux.registry.folder import RunFolder
from claude_tmux.sockets import Listener


def main(name: str) -> None:
    config = spawning.leave_the_starter()
    folder = RunFolder(config.env, name)
    try:
        listener = Listener(os.path.join(folder.path, "socket"))
        folder.write(wire.ADDRESS, listener.contact)
        spawning.reply("folder", folder.path)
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
