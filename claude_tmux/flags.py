"""Every flag that we know, in one table: print mode's, as of Claude Code 2.1.358, and our own.

The command's parser, its help and the library's options all come from here.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Roles: what becomes of a flag.
CLAUDE = "claude"  # Claude Code gets it
PROCESS = "process"  # we carry it out, and it is fixed once Claude Code has started
CALL = "call"  # we carry it out, and it may differ between calls to one Claude Code
COMMAND = "command"  # it does something else instead of running a prompt
REFUSED = "refused"


class Flag:
    """One row of the table.

    `usage` is spelled as in a help text: the names, then `VALUE`, `[VALUE]` or `VALUE...`.
    `option` is the library's name for it. `check` raises ValueError at a bad value. `text` is
    the help of a flag of ours, or the reason for a refusal.
    """

    def __init__(
        self,
        usage: str,
        role: str = CLAUDE,
        text: str = "",
        *,
        option: str | None = None,
        check: Callable[[str], object] = str,
    ) -> None:
        words = usage.split()
        self.usage = usage
        self.names = [word for word in words if word.startswith("-")]
        self.name = next(name for name in self.names if name.startswith("--"))
        self.value = "" if words[-1] in self.names else words[-1]
        self.role = role
        self.text = text
        self.option = option
        self.check = check

    @property
    def variable(self) -> str:
        """The environment variable that stands in for one of our `SETTINGS`."""
        return "CLAUDE_TMUX_" + self.name[2:].upper().replace("-", "_")


def one_of(*choices: str) -> Callable[[str], None]:
    def check(value: str) -> None:
        if value not in choices:
            raise ValueError(f"Allowed choices are {', '.join(choices)}.")

    return check


def count(value: str) -> int:
    if not (value.isascii() and value.isdigit()):
        raise ValueError("must be a number")
    return int(value)


def positive(value: str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = 0
    if not 0 < number < float("inf"):
        raise ValueError("must be a number greater than 0")
    return number


def size(value: str) -> tuple[int, int]:
    columns, _, rows = value.partition("x")
    if (columns + rows).isdecimal() and 40 <= int(columns or 0) <= 1000 >= int(rows or 0) >= 10:
        return int(columns), int(rows)
    raise ValueError("must be COLSxROWS, from 40x10 to 1000x1000")


_FORMATS = one_of("text", "json", "stream-json")
_BACKENDS = one_of("auto", "native", "tmux", "conpty")
_ELSEWHERE = "it runs the conversation somewhere else; use `claude` itself"
_PRINT_ONLY = "interactive Claude Code has no way to do it; use `claude -p`"

# fmt: off
SETTINGS = [
    Flag("--watch", PROCESS, "run in tmux, and print how to look in", option="watch"),
    Flag("--ask", PROCESS, "let a watcher answer permissions and questions", option="ask"),
    Flag("--keep", PROCESS, "leave the conversation open in tmux afterwards", option="keep"),
    Flag("--warm", CALL, "use, and keep, a Claude Code that is already running", option="warm"),
    Flag("--trust", CALL, "say yes to start-up questions, such as folder trust", option="trust"),
    Flag("--timeout SECONDS", CALL, "give up, and exit 124", option="timeout", check=positive),
    Flag("--trace", CALL, "log our own steps on stderr"),
    Flag("--claude-path PATH", PROCESS, "the Claude Code to run", option="cli_path"),
    Flag("--backend NAME", PROCESS, "auto, native, tmux or conpty", option="backend",
         check=_BACKENDS),
    Flag("--size COLSxROWS", PROCESS, "the terminal's size", check=size),
    Flag("--raw-log FILE", PROCESS, "copy the terminal's output to a file", option="raw_log"),
    Flag("--startup-timeout SECONDS", CALL, "how long Claude Code may take to start (30)",
         check=positive),
    Flag("--warm-spares COUNT", CALL, "how many spares may wait (8)", check=count),
    Flag("--warm-conversations COUNT", CALL, "how many conversations stay live (8)", check=count),
    Flag("--warm-idle SECONDS", CALL, "how long either waits, and the daemon (600)",
         check=positive),
    Flag("--warm-hooks", CALL, "let SessionStart hooks run early, in a spare"),
]

OURS = [
    *SETTINGS,
    Flag("--cwd DIR", PROCESS, "run in this folder", option="cwd"),
    Flag("--input-file FILE", CALL, "read the prompt from a file, in place of stdin"),
    Flag("--demo", COMMAND, "run against a scripted model, with no account"),
    Flag("--list", COMMAND, "show live runs"),
    Flag("--attach [NAME]", COMMAND, "look in on a run, the newest by default"),
    Flag("--stop NAME|all", COMMAND, "end runs"),
    Flag("--doctor", COMMAND, "check the set-up, spending nothing"),
    Flag("-h --help [all]", COMMAND, "show this help, or every flag"),
    Flag("-v --version", COMMAND, "show our version"),
]

PRINT_MODE = [
    # What interactive Claude Code ignores or rejects, and we carry out.
    Flag("-p --print", CALL),
    Flag("-o --output-format FORMAT", CALL, check=_FORMATS),
    Flag("--input-format FORMAT", CALL, check=one_of("text", "stream-json")),
    Flag("--verbose", CALL),
    Flag("--replay-user-messages", CALL),
    Flag("--await-initialize", CALL),
    Flag("--forward-subagent-text", CALL, option="forward_subagent_text"),
    Flag("--include-partial-messages", PROCESS, option="include_partial_messages"),
    Flag("--include-hook-events", PROCESS, option="include_hook_events"),
    Flag("--json-schema SCHEMA", PROCESS),
    Flag("--max-turns TURNS", PROCESS, option="max_turns", check=count),
    Flag("--max-budget-usd AMOUNT", PROCESS, option="max_budget_usd", check=positive),
    Flag("--no-session-persistence", PROCESS),
    Flag("--permission-prompt-tool TOOL", PROCESS, option="permission_prompt_tool_name"),
    Flag("--permission-prompts TARGET", PROCESS, check=one_of("host", "none")),
    Flag("-c --continue", PROCESS, option="continue_conversation"),
    Flag("-r --resume [ID]", PROCESS, option="resume"),
    Flag("--session-id UUID", PROCESS, option="session_id"),
    Flag("--fork-session", PROCESS, option="fork_session"),
    Flag("--settings FILE|JSON", PROCESS, option="settings"),
    Flag("-d --debug [FILTER]", PROCESS),
    Flag("--debug-file FILE", PROCESS),
    # What Claude Code carries out.
    Flag("--add-dir DIR...", option="add_dirs"),
    Flag("--agent NAME"),
    Flag("--agents FILE|JSON"),
    Flag("--allow-dangerously-skip-permissions"),
    Flag("--allowedTools --allowed-tools TOOL...", option="allowed_tools"),
    Flag("--append-system-prompt TEXT"),
    Flag("--append-system-prompt-file FILE"),
    Flag("--autocompact auto|TOKENS"),
    Flag("--bare"),
    Flag("--betas BETA...", option="betas"),
    Flag("--brief"),
    Flag("--chrome"),
    Flag("--dangerously-skip-permissions"),
    Flag("--disable-slash-commands"),
    Flag("--disallowedTools --disallowed-tools TOOL...", option="disallowed_tools"),
    Flag("--effort LEVEL", option="effort"),
    Flag("--exclude-dynamic-system-prompt-sections"),
    Flag("--fallback-model MODEL", option="fallback_model"),
    Flag("--file SPEC..."),
    Flag("--ide"),
    Flag("--max-thinking-tokens TOKENS", option="max_thinking_tokens"),
    Flag("--mcp-config FILE|JSON..."),
    Flag("-m --model MODEL", option="model"),
    Flag("-n --name NAME"),
    Flag("--no-chrome"),
    Flag("--permission-mode MODE", option="permission_mode"),
    Flag("--plugin-dir DIR"),
    Flag("--plugin-url URL"),
    Flag("--restricted"),
    Flag("--safe-mode"),
    Flag("--setting-sources SOURCES", option="setting_sources"),
    Flag("--strict-mcp-config", option="strict_mcp_config"),
    Flag("--system-prompt TEXT"),
    Flag("--system-prompt-file FILE"),
    Flag("--system-prompt-snapshot on|off"),
    Flag("--thinking MODE"),
    Flag("--thinking-display MODE"),
    Flag("--tools TOOL..."),
    Flag("-w --worktree [NAME]"),
    # What cannot work here.
    Flag("--tmux", REFUSED, "use --watch"),
    Flag("--bg --background", REFUSED, _ELSEWHERE),
    Flag("--cloud [WHAT]", REFUSED, _ELSEWHERE),
    Flag("--desktop", REFUSED, _ELSEWHERE),
    Flag("--environment ID", REFUSED, _ELSEWHERE),
    Flag("--remote-control [NAME]", REFUSED, _ELSEWHERE),
    Flag("--remote-control-session-name-prefix PREFIX", REFUSED, _ELSEWHERE),
    Flag("--teleport [SESSION]", REFUSED, _ELSEWHERE),
    Flag("--from-pr [PR]", REFUSED, "it can open a picker; use --resume with the session's id"),
    Flag("--ax-screen-reader", REFUSED, "it redraws the dialogs that we read; leave it out"),
    Flag("--allow-account-switch", REFUSED, _PRINT_ONLY),
    Flag("--prompt-suggestions [on|off]", REFUSED, _PRINT_ONLY),
    Flag("--resume-session-at UUID", REFUSED, _PRINT_ONLY),
    Flag("--resume-drops-turn UUID", REFUSED, _PRINT_ONLY),
    Flag("--rewind-files UUID", REFUSED, _PRINT_ONLY),
    Flag("--session-mirror", REFUSED, _PRINT_ONLY),
    Flag("--task-budget TOKENS", REFUSED, _PRINT_ONLY),
]
# fmt: on

FLAGS = {name: flag for flag in (*OURS, *PRINT_MODE) for name in flag.names}
