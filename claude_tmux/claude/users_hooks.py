"""Our own reading of the user's hooks, for where nothing tells us what they answer."""

from __future__ import annotations

import os

from claude_tmux.claude import settings
from claude_tmux.claude.program import home
from claude_tmux.config import Config

_PLUGIN_FILES = ("hooks/hooks.json", ".claude-plugin/plugin.json")
_LONGEST_SCRIPT = 1024 * 1024


def may_redact(config: Config) -> bool:
    return "MessageDisplay" in config.hooks or bool(_definitions(config, "MessageDisplay"))


def may_defer(config: Config) -> bool:
    """Whether a PreToolUse hook, or a script that it names, speaks of that decision."""
    if not (texts := _definitions(config, "PreToolUse")):
        return False
    import re

    words = re.sub(r"""["'\\]""", "", " ".join(texts))
    words = re.sub(r"\$\{?CLAUDE_PROJECT_DIR\}?", ".", words)
    words = re.sub(r"~(?=/)|\$\{?HOME\}?", lambda _: home(config), words)
    texts += (_text(config.path(word)) for word in set(re.findall(r"[^\s,\[\]{}]+", words)))
    return any("permissionDecision" in t and re.search(r"""["']defer\b""", t) for t in texts)


def _definitions(config: Config, event: str) -> list[str]:
    """The settings' hooks for an event, and all those of each plugin that has some for it."""
    texts = [repr(each) for each in settings.by_source(config, "hooks", event).values()]
    for folder in settings.plugin_folders(config):
        found = (_text(f"{folder}/{name}") for name in _PLUGIN_FILES)
        texts += (t.replace("${CLAUDE_PLUGIN_ROOT}", folder) for t in found if f'"{event}"' in t)
    return texts


def _text(path: str) -> str:
    try:
        is_small = os.path.isfile(path) and os.path.getsize(path) < _LONGEST_SCRIPT
        return settings.read_text(path) if is_small else ""
    except (OSError, ValueError):
        return ""
