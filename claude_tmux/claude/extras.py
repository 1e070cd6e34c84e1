"""What only interactive Claude Code does, and the variables and settings that turn it off."""

from __future__ import annotations

import os

from claude_tmux.claude import modes, settings, users_hooks
from claude_tmux.config import Config

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

CHECKPOINTS = "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"
NO_HISTORY = "CLAUDE_CODE_SKIP_PROMPT_HISTORY"

# A person who takes over gets these back. The relay can set only variables that it names.
RESTORED = {
    # Titles, suggestions and summaries spend tokens.
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING": "1",  # it copies each edited file into the home
    "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "0",  # or a named agent becomes a teammate
    "DISABLE_COST_WARNINGS": "1",  # a dialog
}
_VARIABLES = {
    **RESTORED,
    "CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1",
    "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",
    "CLAUDE_CODE_AUTO_CONNECT_IDE": "false",
    "CLAUDE_AX_SCREEN_READER": "0",  # it redraws the dialogs that we read
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_INSTALLATION_CHECKS": "1",
    "CLAUDE_CODE_PLUGIN_DIR_WATCH": "0",  # or it writes type files into our plugin's folder
    # The plain renderer is faster, and gives a watcher scrollback. Left to choose, Claude Code
    # would also turn the user's full-screen one off for good after two early kills.
    "CLAUDE_CODE_NO_FLICKER": "0",
}
# Print mode honours these too, so the user's own value wins.
DEFAULTS = {
    "CLAUDE_CODE_DISABLE_SHIP": "1",  # skills that only interactive mode offers
    "CLAUDE_CODE_FORK_SUBAGENT": "0",  # or the Agent tool loses `run_in_background`
    "CLAUDE_CODE_RESUME_THRESHOLD_MINUTES": "999999999",  # or it may offer to resume from a summary
}
# Print mode takes fast mode only from --settings.
_UNLESS_GIVEN = {"enableAllProjectMcpServers": True, "fastMode": False}
_NO_COMMAND = {"type": "command", "command": ""}
_SETTINGS: dict[str, object] = {
    "skipDangerousModePermissionPrompt": True,
    "autoContinueAtUsageLimit": False,
    "idleCompaction": False,
    "workflowKeywordTriggerEnabled": False,
    "disableDeepLinkRegistration": "disable",
    "viewMode": "default",  # focus mode adds to the system prompt
    "remoteControlAtStartup": False,
    "fileSuggestion": _NO_COMMAND,
}
# Built-in plugins that only draw. Print mode loads none of them, and each slows the start.
_ONLY_DRAW = (
    "diff",
    "tips",
    "promos",
    "example-prompts",
    "verbs",
    "title-mark",
    "terminal-progress",
)
_NO_AUTO_MODE = {"disableAutoMode": "disable"}


def variables(config: Config) -> dict[str, str]:
    """Those that no setting of the user's may undo."""
    ours = dict(_VARIABLES)
    if config.is_on(CHECKPOINTS):
        del ours["CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING"]
    if config.no_session_persistence:
        ours[NO_HISTORY] = "1"
    if os.path.exists(config.path(".claude/scheduled_tasks.json")):  # which it would run and edit
        ours["CLAUDE_CODE_DISABLE_CRON"] = "1"
    if config.variable("CLAUDE_CODE_DEBUG_LOG_LEVEL") not in ("", "verbose"):
        ours["CLAUDE_CODE_DEBUG_LOG_LEVEL"] = "debug"
    return ours


def settings_file(
    config: Config, mode: str, hooks: dict[str, list[dict[str, object]]], status_line: object
) -> str:
    """Ours, merged with the caller's `--settings`: a second such flag would replace the first."""
    # With auto mode on offer, only a default from a flag keeps Claude Code from proposing it.
    uses_classifier = mode in modes.WITH_CLASSIFIER
    nested: dict[str, Mapping[str, object]] = {
        "permissions": {"defaultMode": "default"} if uses_classifier else _NO_AUTO_MODE,
        "env": variables(config),
    }
    theirs = settings.callers(config)
    merged = {**_UNLESS_GIVEN, **theirs, **_SETTINGS}
    if not config.keep:  # settings cannot be given back
        merged["statusLine"] = _NO_COMMAND
        nested["enabledPlugins"] = {f"cc-plugin-{name}@builtin": False for name in _ONLY_DRAW}
        if users_hooks.have_a_subagent_status_line(config):  # naming it brings a notice
            merged["subagentStatusLine"] = _NO_COMMAND
    if config.warm and not (config.watch or config.ask):
        merged["prefersReducedMotion"] = True  # or a parked one draws a spinner all day
    if status_line:
        merged["statusLine"] = status_line
    for key, ours in nested.items():
        given = theirs.get(key, {})
        merged[key] = {**given, **ours} if isinstance(given, dict) else given
    if hooks and isinstance(given := theirs.get("hooks", {}), dict):
        merged["hooks"] = given | {name: given.get(name, []) + ours for name, ours in hooks.items()}
    if not (theirs or hooks):  # `json` is slow to import, and our values are plain
        return repr(merged).replace("'", '"').replace("True", "true").replace("False", "false")
    import json

    return json.dumps(merged)
