"""When plugins cannot load and we fall back on the transcript: what works, and what is refused."""

from __future__ import annotations

import sys

from claude_tmux.claude import settings
from claude_tmux.claude.modes import BYPASS
from claude_tmux.errors import UsageError
from claude_tmux.names import NEED_A_PERSON, NOT_IN_PRINT_MODE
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
# Claude Code takes these out of a prompt on its standard input (2.1.358). It keeps joiners and
# selectors only in emoji, and in the scripts that need them.
_EMOJI = "\xa9\xae\u203c-\u2bff\ufe0f\U0001f000-\U0001faff"
_INVISIBLE = (
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff0-\ufffb"
    "\U0001107f\U00013430-\U0001343f\U00016fe4\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]|\r(?!\n)"
    f"|[\u200c\u200d](?<![\u0600-\u0dff{_EMOJI}].)|[\ufe0e\ufe0f](?<![{_EMOJI}].)(?!\u20e3)"
)


def why_no_relay(options: Options) -> str | None:
    """What keeps plugins from loading, of the reasons that show before Claude Code starts."""
    for flag, variable in (
        ("--bare", "CLAUDE_CODE_SIMPLE"),
        ("--safe-mode", "CLAUDE_CODE_SAFE_MODE"),
    ):
        if flag in options:
            return flag
        if options.is_on(variable):
            return variable
    return "disableAllHooks" if settings.lookup(options, "disableAllHooks") is True else None


def check_options(options: Options, mode: str, why: str) -> None:
    if sys.platform == "win32":  # where Claude Code takes no file for its standard input
        raise refusal("on Windows, every run", why)
    for flag in NEED_THE_RELAY:
        if flag in options:
            raise refusal(flag, why)
    if options.streams_input:
        raise refusal("streaming input", why)
    if mode not in _MODES:
        raise refusal(f"permission mode {mode}", why)


def checked_prompt(prompt: str, why: str) -> str:
    """The prompt, if it will reach the model as it is."""
    import re

    prompt = prompt.removeprefix("\ufeff")
    if found := re.search(_INVISIBLE, prompt):
        raise refusal(f"a prompt with the invisible character U+{ord(found[0]):04X}", why)
    if prompt.strip() in _QUIT:
        raise refusal(f"the prompt {prompt.strip()!r}, which would quit Claude Code,", why)
    if command := re.match(r"\s*(/[\w:-]+)(?!\S)", prompt):
        raise refusal(f"the command {command[1][:40]}", why)
    return prompt


def failing_closed(options: Options, mode: str) -> Options:
    """Options under which nothing asks: with no relay, nobody could answer."""
    return options.changed(
        {
            "--permission-mode": [mode if mode == BYPASS else "dontAsk"],
            "--disallowedTools": [
                *options.all("--disallowedTools"),
                *NEED_A_PERSON,
                *NOT_IN_PRINT_MODE,
            ],
        }
    )


def refusal(what: str, why: str) -> UsageError:
    return UsageError(f"{what} needs our plugin, which cannot load under {why}: use `claude -p`")
