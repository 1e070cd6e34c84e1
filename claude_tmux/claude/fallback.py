"""When plugins cannot load and we fall back on the transcript: what works, and what is refused."""

from __future__ import annotations

import sys

from claude_tmux.claude import settings
from claude_tmux.errors import UsageError
from claude_tmux.names import NEED_A_PERSON
from claude_tmux.options import Options

NEED_THE_RELAY = [
    "--max-turns",
    "--max-budget-usd",
    "--json-schema",
    "--include-partial-messages",
    "--include-hook-events",
    "--forward-subagent-text",
    "--permission-prompt-tool",
    "--no-session-persistence",
    "--mcp-config",  # nothing makes the first request wait for its servers
    "--worktree",
    "--ask",
    "--keep",
]
_MODES = ("default", "dontAsk", "bypassPermissions")
_QUIT = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")


def why_no_relay(options: Options) -> str | None:
    """What keeps plugins from loading, of the reasons that show before Claude Code starts."""
    for flag, variable in (
        ("--bare", "CLAUDE_CODE_SIMPLE"),
        ("--safe-mode", "CLAUDE_CODE_SAFE_MODE"),
    ):
        if flag in options:
            return flag
        if options.env.get(variable, "").lower() in ("1", "true", "yes", "on"):
            return variable
    return "disableAllHooks" if settings.lookup(options, "disableAllHooks") is True else None


def check_options(options: Options, why: str) -> None:
    if sys.platform == "win32":  # where Claude Code takes no file for its standard input
        raise _refusal("on Windows, every run", why)
    for flag in NEED_THE_RELAY:
        if flag in options:
            raise _refusal(flag, why)
    if options.streams_input:
        raise _refusal("streaming input", why)
    if (mode := settings.permission_mode(options)) not in _MODES:
        raise _refusal(f"permission mode {mode}", why)


def check_prompt(prompt: str, why: str) -> None:
    if prompt.strip() in _QUIT:
        raise _refusal(f"the prompt {prompt.strip()!r}, which would quit Claude Code,", why)
    word = prompt.split(maxsplit=1)[0]
    if word.startswith("/") and "/" not in word[1:]:
        raise _refusal(f"the command {word[:40]}", why)


def failing_closed(options: Options) -> Options:
    """Options under which nothing asks: with no relay, nobody could answer."""
    bypass = settings.permission_mode(options) == "bypassPermissions"
    return options.changed(
        {
            "--permission-mode": ["bypassPermissions" if bypass else "dontAsk"],
            "--disallowedTools": [*options.all("--disallowedTools"), *NEED_A_PERSON],
        }
    )


def _refusal(what: str, why: str) -> UsageError:
    return UsageError(f"{what} needs our plugin, which cannot load under {why}: use `claude -p`")
