"""MCP servers that live in the caller's process, as the Agent SDK's do.

Only print mode knows their type, "sdk". To interactive Claude Code each is a program, `main`
below, which passes lines to and from us. So the tools keep their names.
"""

from __future__ import annotations

import json
import os
import sys
import threading

from claude_tmux.own_programs import python_command
from claude_tmux.sockets import Listener, connect


def bridged(config: str, listener: Listener) -> str:
    """An MCP configuration with a bridge in place of each "sdk" server."""
    try:
        parsed = json.loads(config)
        servers = parsed["mcpServers"]
        names = [name for name, server in servers.items() if server.get("type") == "sdk"]
    except (ValueError, KeyError, AttributeError):
        return config  # Claude Code says what is wrong with it
    command, *args = python_command(__name__, listener.address)
    for name in names:
        greeting = {"CLAUDE_TMUX_BRIDGE": json.dumps([listener.token, name])}
        servers[name] = {"command": command, "args": args, "env": greeting}
    return json.dumps(parsed)


def main(address: str) -> None:
    host = connect(address)

    def to_host() -> None:
        host.sendall(os.environ["CLAUDE_TMUX_BRIDGE"].encode() + b"\n")
        while data := os.read(0, 65536):
            host.sendall(data)
        os._exit(0)

    threading.Thread(target=to_host, daemon=True).start()
    while data := host.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
