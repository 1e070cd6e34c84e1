"""Claude Code's screen, as an error message shows it."""

from __future__ import annotations

import re

from claude_tmux.errors import ClaudeTmuxError, InputError, ProcessError, StartupError
from claude_tmux.flags import suggestion
from claude_tmux.terminal import Terminal

_LINES = 20
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\r\x0e\x0f]"
)
_KEY = re.compile(r"(sk-ant-|ANTHROPIC_\w+[:=] *|Bearer )\S+")
# How Claude Code refuses a command line. Print mode does so in the same words.
_REFUSAL = re.compile(r"(?i)error:|no conversation found|invalid |--[a-z]|.*(organization|login)")


def plain(output: bytes) -> str:
    """Output without its escape sequences. A jump to the right becomes one space."""
    return _ESCAPES.sub(lambda m: " " * (m[0][-1] in "CG"), output.decode(errors="replace"))


def shown(terminal: Terminal) -> str:
    """The last lines that hold any words, with no key among them."""
    lines = [line for line in terminal.screen().splitlines() if any(map(str.isalnum, line))]
    return redact("".join(f"\n  | {line}" for line in lines[-_LINES:]) or " (nothing)")


def exit_error(terminal: Terminal, code: int, started: bool) -> ClaudeTmuxError:
    """Why Claude Code is gone."""
    how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
    if started:
        return ProcessError(f"Claude Code {how} before the run was over")
    words = plain(terminal.output()).strip()
    if code == 1 and _REFUSAL.match(words):
        unknown = re.match(r"error: unknown option '([^'=]+)", words)
        hint = suggestion(unknown[1]) if unknown else ""
        return InputError(redact(words.partition("\n")[0] + hint if hint else words))
    return StartupError(f"Claude Code {how} as it started. It showed:{shown(terminal)}")


def redact(text: str) -> str:
    return _KEY.sub(r"\1…", text)
