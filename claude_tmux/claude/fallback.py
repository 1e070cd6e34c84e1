"""When plugins cannot load and we fall back on the transcript: what works, and what is refused."""

from __future__ import annotations

import sys

from claude_tmux.claude import capabilities, releases, settings, users_hooks
from claude_tmux.claude.capabilities import HOOKS, refusal
from claude_tmux.claude.modes import BYPASS
from claude_tmux.config import Config, replace
from claude_tmux.flags import BY_FIELD, SUBCOMMANDS
from claude_tmux.names import NEED_A_PERSON, NOT_IN_PRINT_MODE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from claude_tmux.protocol.prompt import Prompt

_ASK_NOBODY = ("dontAsk", BYPASS)
_NO_AGENTS = "CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS"
_BANS = ("disableAllHooks", "allowManagedHooksOnly")
_LONGEST_ARGUMENT = 20_000 if sys.platform == "win32" else 120_000  # bytes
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


def why_no_relay(config: Config, claude: str, env: dict[str, str]) -> str:
    """What keeps plugins from loading, of the reasons that show before Claude Code starts."""
    if why := _turns_all_off(config) or config.why_no_relay:
        return why
    if releases.is_before(releases.RELAY, release := releases.release(config, claude, env)):
        return f"Claude Code {release} (it needs {releases.RELAY})"
    return releases.why_the_relay_failed(config, claude)


def why_no_hooks(config: Config, claude: str, env: dict[str, str]) -> str:
    """What keeps a user's hooks from running. A policy may be where only Claude Code can see it."""

    def ask() -> str:
        from claude_tmux.claude.print_mode import asked_alone

        sources = asked_alone(config, claude, env, "get_settings").get("sources", [])
        policies = [each["settings"] for each in sources if each["source"] == "policySettings"]
        return next((ban for ban in _BANS for policy in policies if policy.get(ban)), "")

    if why := _turns_all_off(config):
        return why
    if releases.is_before(releases.HOOKS, releases.release(config, claude, env, is_needed=True)):
        return f"a Claude Code before {releases.HOOKS}"
    return releases.ban_on_hooks(config, claude, ask)


def _turns_all_off(config: Config) -> str:
    for field, variable in (("bare", "CLAUDE_CODE_SIMPLE"), ("safe_mode", "CLAUDE_CODE_SAFE_MODE")):
        if config.given(field) is not None:
            return BY_FIELD[field].name
        if config.is_on(variable):
            return variable
    return "disableAllHooks" if settings.lookup(config, "disableAllHooks") is True else ""


def answers_permissions(config: Config, why_no_hooks: str) -> bool:
    """Hooks run side by side, so our no could overtake the yes of a hook of the user's."""
    has_rival = settings.by_source(config, "hooks", "PermissionRequest")
    return not why_no_hooks and (config.has_decider or not has_rival)


def check(config: Config, mode: str, lacks: dict[str, str], why_no_hooks: str) -> None:
    capabilities.check(config, lacks)
    if not (_turns_all_off(config) or why_no_hooks in _BANS):
        if users_hooks.may_redact(config):
            raise refusal("a MessageDisplay hook", lacks)
        if users_hooks.may_defer(config):  # the tool would run
            raise refusal("a hook that may defer a tool call", lacks)
    if config.is_on(_NO_AGENTS):
        raise refusal(_NO_AGENTS, lacks)
    if mode not in ("default", *_ASK_NOBODY) and not answers_permissions(config, why_no_hooks):
        if why_no_hooks:
            raise refusal(f"permission mode {mode}", lacks, HOOKS)
        raise refusal(f"permission mode {mode} with a PermissionRequest hook", lacks)


def way_in(
    prompt: Prompt, config: Config, is_skill: bool, lacks: dict[str, str]
) -> tuple[str, bool]:
    """The prompt's text, and whether it must be an argument, if it will reach the model as it is.

    Standard input runs no skill, and on Windows cannot be a file. But anyone can read an argument.
    """
    import re

    text = prompt.text.removeprefix("\ufeff")
    if prompt.images or prompt.documents:
        raise refusal("an image or a PDF", lacks)
    if found := re.search(_INVISIBLE, text):
        raise refusal(f"a prompt with the invisible character U+{ord(found[0]):04X}", lacks)
    if text.strip() in _QUIT:
        raise refusal(f"the prompt {text.strip()!r}, which would quit Claude Code,", lacks)
    if (command := re.match(r"\s*(/[\w:-]+)(?!\S)", text)) and not is_skill:
        raise refusal(f"the command {command[1][:40]}", lacks)
    if not (is_skill or sys.platform == "win32"):
        return text, False
    what = "a skill" if is_skill else "on Windows, a prompt"
    if text != config.prompt:
        raise refusal(f"{what} that is not the command's argument", lacks)
    if "\r" in text or text.strip() in SUBCOMMANDS or len(text.encode()) > _LONGEST_ARGUMENT:
        raise refusal(f"{what} that is very long, has a carriage return or is a subcommand", lacks)
    return text, True


def failing_closed(config: Config, mode: str, release: str) -> Config:
    """A config under which nothing asks, unless our hook is there to answer."""
    has_hook = "PermissionRequest" in config.hook_events
    has_person = has_hook and (config.ask or config.prompt_tool)
    hidden = (*config.disallowed_tools, *(() if has_person else NEED_A_PERSON))
    if not releases.is_before(releases.RELAY, release):  # older ones would warn of an unknown tool
        hidden += tuple(NOT_IN_PRINT_MODE)
    mode = mode if has_hook or mode == BYPASS else "dontAsk"
    may_bypass = config.may_bypass and mode != "plan"  # on offer, it undoes plan mode
    return replace(config, permission_mode=mode, disallowed_tools=hidden, may_bypass=may_bypass)
