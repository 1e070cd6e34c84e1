"""The permission mode that a run starts in, which must be print mode's.

Left alone, interactive Claude Code starts in auto mode, and a resumed conversation goes on in its
last mode (2.1.358). Print mode goes by the flags, and then by the settings' `defaultMode`.
"""

from __future__ import annotations

from claude_tmux.claude import settings
from claude_tmux.config import Config

BYPASS = "bypassPermissions"
MODES = ("default", "acceptEdits", "auto", BYPASS, "dontAsk", "plan")
WITH_CLASSIFIER = ("auto", "plan")


def starting(config: Config, defaults: dict[str, object]) -> str:
    """The mode, given each settings source's `defaultMode`."""
    if config.bypass:
        return BYPASS
    allowed = (
        defaults[source]
        for source in settings.SOURCES
        if defaults.get(source)
        and not (source in settings.PROJECT_SOURCES and defaults[source] in ("auto", BYPASS))
    )
    mode = config.permission_mode or next(allowed, "default")
    return "default" if mode == "manual" else str(mode)


def guessed(config: Config) -> str:
    """The mode by our own reading. The relay confirms it before any prompt."""
    defaults = settings.by_source(config, "permissions", "defaultMode")
    return starting(config, {name: mode for name, mode in defaults.items() if mode in MODES})


def confirmed(config: Config, loaded: dict[str, object]) -> str:
    """The mode by Claude Code's reading. Its "flag" source is our file, and not the caller's."""
    given = config.settings and settings.by_source(config, "permissions", "defaultMode").get("flag")
    return starting(config, loaded | {"flag": given})


def asked(config: Config, claude: str, env: dict[str, str]) -> str:
    """The mode, where no relay can confirm a guess: if settings name one, print mode says."""
    is_flagged = config.permission_mode or config.bypass
    if is_flagged or not settings.by_source(config, "permissions", "defaultMode"):
        return starting(config, {})
    from claude_tmux.claude.print_mode import asked_alone

    about = asked_alone(config, claude, env, "initialize")
    return str(about.get("current_permission_mode", "default"))
