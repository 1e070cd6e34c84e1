"""When plugins cannot load and we fall back on the transcript: what works, and what is refused."""

from __future__ import annotations

import sys

from claude_tmux.claude import capabilities, settings
from claude_tmux.claude.capabilities import refusal
from claude_tmux.claude.modes import BYPASS
from claude_tmux.config import Config, replace
from claude_tmux.flags import BY_FIELD
from claude_tmux.names import NEED_A_PERSON, NOT_IN_PRINT_MODE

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


def why_no_relay(config: Config) -> str:
    """What keeps plugins from loading, of the reasons that show before Claude Code starts."""
    for field, variable in (("bare", "CLAUDE_CODE_SIMPLE"), ("safe_mode", "CLAUDE_CODE_SAFE_MODE")):
        if config.given(field) is not None:
            return BY_FIELD[field].name
        if config.is_on(variable):
            return variable
    is_off = settings.lookup(config, "disableAllHooks") is True
    return "disableAllHooks" if is_off else config.why_no_relay


def check(config: Config, mode: str, lacks: dict[str, str]) -> None:
    if sys.platform == "win32":  # where Claude Code takes no file for its standard input
        raise refusal("on Windows, every run", lacks)
    capabilities.check(config, lacks)
    if mode not in _MODES:
        raise refusal(f"permission mode {mode}", lacks)


def checked_prompt(prompt: str, lacks: dict[str, str]) -> str:
    """The prompt, if it will reach the model as it is."""
    import re

    prompt = prompt.removeprefix("\ufeff")
    if found := re.search(_INVISIBLE, prompt):
        raise refusal(f"a prompt with the invisible character U+{ord(found[0]):04X}", lacks)
    if prompt.strip() in _QUIT:
        raise refusal(f"the prompt {prompt.strip()!r}, which would quit Claude Code,", lacks)
    if command := re.match(r"\s*(/[\w:-]+)(?!\S)", prompt):
        raise refusal(f"the command {command[1][:40]}", lacks)
    return prompt


def failing_closed(config: Config, mode: str) -> Config:
    """A config under which nothing asks: with no relay, nobody could answer."""
    hidden = (*config.disallowed_tools, *NEED_A_PERSON, *NOT_IN_PRINT_MODE)
    mode = mode if mode == BYPASS else "dontAsk"
    return replace(config, permission_mode=mode, disallowed_tools=hidden)
