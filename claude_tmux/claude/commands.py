"""Which prompts are slash commands, and which of those may run."""

from __future__ import annotations

import re
from typing import NamedTuple

from claude_tmux.codec import Json
from claude_tmux.errors import UsageError

# Claude Code's list of built-ins does not say what kind each is, and the wrong kind opens a
# panel, logs out or writes the user's settings. So these are named (2.1.358).
BUNDLED_SKILLS = {
    *("batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor"),
    *("fewer-permission-prompts", "loop", "plugin-authoring", "run", "run-skill-generator"),
    *("simplify", "update-config", "verify", "workflow-authoring", "design-sync", "schedule"),
}
_AS_IN_PRINT_MODE = {
    *("clear", "compact", "context", "goal", "init", "insights", "list-agents", "recap"),
    *("reload-skills", "rename", "security-review", "team-onboarding"),
}
_ONLY_IN_PRINT_MODE = {
    *("agents", "auto-mode-setup", "autocompact", "color", "config", "effort", "fast", "focus"),
    *("heapdump", "mcp", "model", "output-style", "reload-plugins", "usage"),
}
# Print mode does not list these, and says that they are not available.
_ONLY_AT_A_TERMINAL = {
    *("add-dir", "branch", "btw", "bug", "cd", "copy", "diff", "exit", "export", "feedback"),
    *("fork", "help", "hooks", "ide", "keybindings", "login", "logout", "memory", "mobile"),
    *("passes", "permissions", "plan", "plugin", "powerup", "radio", "release-notes", "resume"),
    *("rewind", "sandbox", "skills", "status", "statusline", "stickers", "tasks", "theme"),
    *("terminal-setup", "tui", "workflows"),
}
WITH_NO_TURN = {"clear", "compact"}
# Only the relay gets the output of these as text.
NOT_IN_A_TRANSCRIPT = _AS_IN_PRINT_MODE - WITH_NO_TURN - {"init", "security-review"}
_ALIASES = {"cost": "usage", "new": "clear", "quit": "exit", "reset": "clear", "settings": "config"}


class Command(NamedTuple):
    name: str
    args: str
    runs: bool  # if not, print mode would say that it is not available either

    @property
    def unavailable(self) -> str:
        return f"/{self.name} isn't available in this environment."


def find(prompt: str, listed: list[Json]) -> Command | None:
    """The command that a prompt calls. `/etc/hosts` and `/nosuch` are text."""
    called = re.match(r"/(\S+)\s*(.*)", prompt.rstrip(), re.DOTALL)
    if called is None:
        return None
    by_name = {command["name"]: command for command in listed}
    # A plugin's skill may be called without its prefix, if no other has that name.
    suffixed = [name for name in by_name if name.endswith(f":{called[1]}")]
    names = (called[1], _ALIASES.get(called[1]), suffixed[0] if len(suffixed) == 1 else None)
    command = next((by_name[name] for name in names if name in by_name), None)
    if command is None:  # a built-in may have been turned off
        is_known = called[1] in ("compact", *_ONLY_AT_A_TERMINAL)
        return Command(called[1], called[2], False) if is_known else None
    if _is_built_in(command) and command["name"] in _ONLY_IN_PRINT_MODE:
        raise UsageError(
            f"/{called[1]} opens a panel or saves a setting in interactive Claude Code: "
            "use `claude -p`"
        )
    return Command(command["name"], called[2], runs(command))


def runs(command: Json) -> bool:
    return is_skill(command) or command["source"] == "mcp" or command["name"] in _AS_IN_PRINT_MODE


def is_skill(command: Json) -> bool:
    if _is_built_in(command):
        return command["name"] in BUNDLED_SKILLS
    return bool(command["source"] != "mcp")


def _is_built_in(command: Json) -> bool:
    return bool(
        command["source"] == "builtin" or command.get("plugin", "").startswith("cc-plugin-")
    )


def as_listed(described: list[Json]) -> list[Json]:
    """What the relay would list, from what print mode's `initialize` describes."""
    names = _AS_IN_PRINT_MODE | _ONLY_IN_PRINT_MODE | BUNDLED_SKILLS
    built_in = {each["name"]: each.get("builtin", each["name"] in names) for each in described}
    return [{"name": n, "source": "builtin" if is_it else "user"} for n, is_it in built_in.items()]
