"""What a running Claude Code has to offer, in the fields of `system/init`."""

from __future__ import annotations

import asyncio

from claude_tmux.claude import commands
from claude_tmux.claude.relay import Plugin, Relay
from claude_tmux.codec import Json
from claude_tmux.options import Options
from claude_tmux.rules import structured
from claude_tmux.rules.plan import hidden_tools

_PRINT_MODE_NAMES = {"Agent": "Task"}


async def take(relay: Relay, options: Options, plugins: list[Plugin]) -> Json:
    tools, listed, model, style = await asyncio.gather(
        relay.call("tool.list"),
        relay.call("command.list"),
        relay.call("session.model"),
        relay.call("settings.read", "outputStyle"),
    )
    hidden = hidden_tools(options)
    if "--json-schema" in options:  # the relay is not shown what it adds itself
        tools.append(structured.PRINT_MODE_TOOL)
    return {
        "tools": [_PRINT_MODE_NAMES.get(name, name) for name in tools if name not in hidden],
        "model": model,
        "slash_commands": [command["name"] for command in listed if commands.runs(command)],
        "skills": [command["name"] for command in listed if commands.is_skill(command)],
        "output_style": style or "default",
        "plugins": [{"name": p.name, "path": p.root, "source": p.source} for p in plugins],
    }
