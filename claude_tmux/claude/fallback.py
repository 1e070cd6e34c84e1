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
    from claude_tmux.claude.launch import Launch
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


def why_no_relay(config: Config, claude: str, release: str) -> str:
    """What keeps plugins from loading, of the reasons that show before Claude Code starts."""
    if why := _turns_all_off(config) or config.why_no_relay:
        return why
    if releases.is_before(releases.RELAY, release):
        return f"Claude Code {release} (it needs {releases.RELAY})"
    return releases.why_the_relay_failed(config, claude)


def why_no_hooks(config: Config, claude: str, env: dict[str, str], release: str) -> str:
    """What keeps a user's hooks from running. A policy may be where only Claude Code can see it."""

    def ask() -> str:
        from claude_tmux.claude.print_mode import asked_alone

        sources = asked_alone(config, claude, env, "get_settings").get("sources", [])
        policies = [each["settings"] for each in sources if each["source"] == "policySettings"]
        return next((ban for ban in _BANS for policy in policies if policy.get(ban)), "")

    if why := _turns_all_off(config):
        return why
    if releases.is_before(releases.HOOKS, release):
        return f"a Claude Code before {releases.HOOKS}"
    return releases.ban_on_hooks(config, claude, ask)


def _turns_all_off(config: Config) -> str:
    for field, variable in (("bare", "CLAUDE_CODE_SIMPLE"), ("safe_mode", "CLAUDE_CODE_SAFE_MODE")):
        if config.given(field) is not None:
            return BY_FIELD[field].name
        if config.is_on(variable):
            return variable
    return "disableAllHooks" if settings.lookup(config, "disableAllHooks") is True else ""


def check(config: Config, mode: str, why_no_relay: str, why_no_hooks: str) -> None:
    lacks = capabilities.without_plugin(why_no_relay, why_no_hooks)
    capabilities.check(config, lacks)
    if not (_turns_all_off(config) or why_no_hooks in _BANS):
        if "MessageDisplay" in config.hooks or users_hooks.exist(config, "MessageDisplay"):
            raise refusal("a MessageDisplay hook", lacks)  # it may be there to redact
        if users_hooks.have_monitors(config):
            raise refusal("keeping a plugin's monitors from starting", lacks)
    if config.is_on(_NO_AGENTS):
        raise refusal(_NO_AGENTS, lacks)
    if why_no_hooks and mode not in ("default", *_ASK_NOBODY):
        raise refusal(f"permission mode {mode}", lacks, HOOKS)


def way_in(
    prompt: Prompt, launch: Launch, is_command: bool, lacks: dict[str, str]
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
    is_argument = is_command or sys.platform == "win32"
    if (name := re.match(r"\s*(/[\w:-]+)(?!\S)", text)) and not is_command:
        # With no hooks we have not looked it up, and nobody lists an MCP server's prompts.
        may_be_one = text[0] == "/" and (launch.why_no_hooks or text.startswith("/mcp__"))
        stays_text = launch.release and not releases.is_before(
            releases.TEXT_ON_STDIN, launch.release
        )
        if may_be_one or is_argument or not stays_text:
            raise refusal(f"the command {name[1][:40]}", lacks)
    if not is_argument:
        return text, False
    what = "a command with arguments" if is_command else "on Windows, a prompt"
    if text != launch.config.prompt and not (is_command and len(text.split()) == 1):
        raise refusal(f"{what} that is not on our own command line", lacks)
    if "\r" in text or text.strip() in SUBCOMMANDS or len(text.encode()) > _LONGEST_ARGUMENT:
        raise refusal(f"{what} that is very long, has a carriage return or is a subcommand", lacks)
    return text, True


def failing_closed(config: Config, mode: str, release: str) -> Config:
    """A config under which nothing asks, unless our hook is there to answer."""
    has_hook = "PermissionRequest" in config.hook_events
    has_person = has_hook and (config.ask or config.prompt_tool)
    hidden = (*config.disallowed_tools, *(() if has_person else NEED_A_PERSON))
    hidden += (config.prompt_tool,) * config.calls_prompt_tool
    if not releases.is_before(releases.TASK_CHECK, release):
        hidden += tuple(NOT_IN_PRINT_MODE)
    mode = mode if has_hook or mode == BYPASS else "dontAsk"
    may_bypass = config.may_bypass and mode != "plan"  # on offer, it undoes plan mode
    return replace(config, permission_mode=mode, disallowed_tools=hidden, may_bypass=may_bypass)
