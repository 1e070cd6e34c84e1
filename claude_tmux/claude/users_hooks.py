"""Our own reading of the user's hooks and plugins, for what no plugin of ours is told."""

from __future__ import annotations

from claude_tmux.claude import settings
from claude_tmux.config import Config

_MANIFEST = ".claude-plugin/plugin.json"


def exist(config: Config, event: str) -> bool:
    """Whether the settings or a plugin may have a hook for this event."""
    if settings.by_source(config, "hooks", event):
        return True
    return _in_a_plugin(config, f'"{event}"', "hooks/hooks.json", _MANIFEST)


def have_monitors(config: Config) -> bool:
    return _in_a_plugin(config, '"monitors"', _MANIFEST) or _in_a_plugin(
        config, '"command"', "monitors/monitors.json"
    )


def have_a_subagent_status_line(config: Config) -> bool:
    key = "subagentStatusLine"
    return bool(settings.lookup(config, key)) or _in_a_plugin(config, f'"{key}"', "settings.json")


def _in_a_plugin(config: Config, word: str, *files: str) -> bool:
    paths = (f"{folder}/{name}" for folder in settings.plugin_folders(config) for name in files)
    return any(word in settings.text_if_any(path) for path in paths)
