"""What a running Claude Code has to offer, in the fields of `system/init`."""

from __future__ import annotations

import asyncio
import os

import msgspec

from claude_tmux.claude import commands, settings
from claude_tmux.claude.mcp import enabled_plugins
from claude_tmux.claude.relay import Relay
from claude_tmux.codec import Json, decode
from claude_tmux.options import Options
from claude_tmux.rules import structured
from claude_tmux.rules.plan import hidden_tools

_PRINT_MODE_NAMES = {"Agent": "Task"}


async def take(relay: Relay, options: Options) -> Json:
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
        "plugins": [
            *(_local_plugin(options.path(path)) for path in options.all("--plugin-dir")),
            *(
                {"name": name.partition("@")[0], "source": name}
                for name in enabled_plugins(options)
            ),
        ],
    }


def _local_plugin(path: str) -> Json:
    try:
        name = decode(settings.read_text(os.path.join(path, ".claude-plugin", "plugin.json")))[
            "name"
        ]
    except (OSError, msgspec.DecodeError, KeyError, TypeError):
        name = os.path.basename(path)
    return {"name": name, "path": os.path.normpath(path), "source": f"{name}@inline"}
