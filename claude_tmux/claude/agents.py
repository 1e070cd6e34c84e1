"""Agents whose definitions do not fit on a command line, the only place that takes `--agents`.

Claude Code gets each without its prompt, which is enough to offer it. The relay registers the whole
definition under its own prefix, and has that one run in its place.
"""

from __future__ import annotations

import json
from typing import Any

from claude_tmux.errors import InputError, UsageError


def split(text: str, main: str, room: int) -> tuple[str, dict[str, Any]]:
    """What goes on the command line, and the definitions to register. The longest go first."""
    try:
        agents = json.loads(text)
        longest = sorted(agents.keys() - {main}, key=lambda name: len(agents[name]["prompt"]))
    except (ValueError, AttributeError, KeyError, TypeError):
        raise InputError("Error: --agents must be a JSON object of agents with prompts") from None
    whole = {}
    while len((text := json.dumps(agents, ensure_ascii=False)).encode()) > room:
        if not longest:
            raise UsageError(
                f"--agents holds over {room // 1000} KB besides the prompts of subagents: "
                "put the agents in .claude/agents"
            )
        name = longest.pop()
        whole[name], agents[name] = agents[name], agents[name] | {"prompt": "."}
    return text, whole
