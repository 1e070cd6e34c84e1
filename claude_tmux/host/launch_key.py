"""All that a call fixes when it starts Claude Code. Calls with one key can share processes."""

from __future__ import annotations

from claude_tmux.claude import late
from claude_tmux.claude.launch import environment
from claude_tmux.config import AtLaunch, Config
from claude_tmux.flags import BY_FIELD

_SHELL_NOISE = ("_", "OLDPWD", "SHLVL")
_NAMES = {field: flag.name for field, flag in BY_FIELD.items()}
_NAMES |= {"cwd": "the folder", "hooks": "the hook callbacks", "unknown": "the unknown flags"}
_NAMES |= {"skills": "the skills", "asks_when_unchecked": "who stands in for auto mode's check"}

LaunchKey = dict[str, object]


def key_of(config: Config) -> LaunchKey:
    """Each part is under the name that a miss gives it."""
    fixed = {field: getattr(config, field) for field in AtLaunch.__annotations__} | config.others
    unkeyed = {*_SHELL_NOISE, *late.names(config)}
    env = {f"${name}": value for name, value in environment(config).items() if name not in unkeyed}
    key = {_NAMES[field]: value for field, value in fixed.items() if field in _NAMES}
    return {"the output format": config.shows_messages, **key, **env}


def differences(one: LaunchKey, other: LaunchKey) -> list[str]:
    """Names only, since a value may be a secret."""
    return [name for name in one | other if one.get(name) != other.get(name)]
