"""A host in a process of its own, for a run that outlives its call: a detached or a kept one."""

from __future__ import annotations

import os

from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.host import spawning, wire
from claude_tmux.host.claim import launch
from claude_tmux.sockets import Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from claude_tmux.claude.launch import Launch


def main() -> None:
    config = spawning.leave_the_starter()
    try:
        booting = launch(config)
    except ClaudeTmuxError as error:
        spawning.reply("error", wire.pack_error(error))
        os._exit(0)
    try:
        listener = Listener(os.path.join(booting.folder.path, "call"))
        booting.folder.write(spawning.SOLO, listener.contact)
        spawning.reply("folder", booting.folder.path)
        import asyncio

        asyncio.run(_serve(listener, booting))
    finally:
        booting.close()
    os._exit(0)


async def _serve(listener: Listener, booting: Launch) -> None:
    import asyncio
    import socket

    from claude_tmux.host import cold
    from claude_tmux.server import streams

    token = listener.token.encode()
    with socket.socket(fileno=listener.socket.detach()) as server:
        server.settimeout(wire.PATIENCE)
        reader, writer = await streams(server.accept()[0])
    await asyncio.wait_for(wire.admit(reader, token), wire.PATIENCE)
    writer.write(token[wire.HALF :] + wire.WELCOME)
    await cold.serve_streams(reader, writer, booting)
