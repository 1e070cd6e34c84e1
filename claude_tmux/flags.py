"""Every flag that we know, in one table: print mode's, as of Claude Code 2.1.358, and our own.

The command's parser, its help and the library's config all come from here.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Roles: what becomes of a flag.
PASSED = "passed"  # Claude Code gets it
HANDLED = "handled"  # we carry it out
IGNORED = "ignored"  # it asks for what we do anyway
COMMAND = "command"  # it does something else instead of running a prompt
REFUSED = "refused"


class Flag:
    """One row of the table.

    `usage` is spelled as in a help text: the names, then `VALUE`, `[VALUE]` or `VALUE...`.
    `field` is its name in `Config` and in the library, if not the flag's own. `read` gives a
    value's meaning, or raises ValueError. `text` is our help, or the reason for a refusal.
    """

    def __init__(
        self,
        usage: str,
        role: str = PASSED,
        text: str = "",
        *,
        field: str = "",
        read: Callable[[str], object] = str,
    ) -> None:
        words = usage.split()
        self.usage = usage
        self.names = [word for word in words if word.startswith("-")]
        self.name = next(name for name in self.names if name.startswith("--"))
        self.value = "" if words[-1] in self.names else words[-1]
        self.role = role
        self.text = text
        self.field = field or self.name[2:].replace("-", "_")
        self.read = read

    @property
    def variable(self) -> str:
        """The environment variable that stands in for one of our `SETTINGS`."""
        return "CLAUDE_TMUX_" + self.name[2:].upper().replace("-", "_")


def one_of(*choices: str) -> Callable[[str], str]:
    def read(value: str) -> str:
        if value not in choices:
            raise ValueError(f"Allowed choices are {', '.join(choices)}.")
        return value

    return read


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


def some(value: str) -> str:
    if not value:
        raise ValueError("must not be empty")
    return value


def variable_names(value: str) -> str:
    for name in value.replace(",", " ").split():
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{name!r} is not a variable's name")
        if name.upper().startswith(_READ_AT_START) or name.upper().endswith("_PROXY"):
            raise ValueError(f"Claude Code may read {name} as it starts")
    return value


def size(value: str) -> tuple[int, int]:
    columns, _, rows = value.partition("x")
    if (columns + rows).isdecimal() and 40 <= int(columns or 0) <= 1000 >= int(rows or 0) >= 10:
        return int(columns), int(rows)
    raise ValueError("must be COLSxROWS, from 40x10 to 1000x1000")


_READ_AT_START = (
    *("CLAUDE", "ANTHROPIC", "MCP_", "DISABLE_", "ENABLE_", "MAX_", "API_", "BASH_", "OTEL_"),
    *(
        "AWS_",
        "GOOGLE_",
        "VERTEX_",
        "CLOUD_ML_",
        "NODE_",
        "XDG_",
        "PATH",
        "HOME",
        "SHELL",
        "TMPDIR",
    ),
)
_FORMATS = one_of("text", "json", "stream-json")
_BACKENDS = one_of("auto", "native", "tmux", "conpty")
_ELSEWHERE = "it runs the conversation somewhere else; use `claude` itself"
_PRINT_ONLY = "interactive Claude Code has no way to do it; use `claude -p`"

# fmt: off
SETTINGS = [
    Flag("--watch", HANDLED, "run in tmux, and print how to look in"),
    Flag("--ask", HANDLED, "wait for answers to permissions and questions"),
    Flag("--keep", HANDLED, "leave the conversation open in tmux afterwards"),
    Flag("--warm", HANDLED, "use, and keep, a Claude Code that is already running"),
    Flag("--trust", HANDLED, "say yes to start-up questions, such as folder trust"),
    Flag("--timeout SECONDS", HANDLED, "give up, and exit 124", read=positive),
    Flag("--wait-on-limit", HANDLED, "at a usage limit, wait for its reset and go on"),
    Flag("--notify COMMAND", HANDLED, "run this at a question, at a limit and at the end"),
    Flag("--trace", HANDLED, "log our own steps on stderr"),
    Flag("--claude-path PATH", HANDLED, "the Claude Code to run", field="cli_path"),
    Flag("--backend NAME", HANDLED, "auto, native, tmux or conpty", read=_BACKENDS),
    Flag("--size COLSxROWS", HANDLED, "the terminal's size", read=size),
    Flag("--raw-log FILE", HANDLED, "copy the terminal's output to a file"),
    Flag("--startup-timeout SECONDS", HANDLED, "how long Claude Code may take to start (30)",
         read=positive),
    Flag("--warm-spares COUNT", HANDLED, "how many spares may wait (8)", read=count),
    Flag("--warm-conversations COUNT", HANDLED, "how many conversations stay live (8)", read=count),
    Flag("--warm-idle SECONDS", HANDLED, "how long either waits, and the daemon (600)",
         read=positive),
    Flag("--warm-hooks", HANDLED, "let SessionStart hooks run early, in a spare"),
    Flag("--warm-variables NAMES", HANDLED, "variables that differ for each job, for its tools",
         read=variable_names),
]

OURS = [
    *SETTINGS,
    Flag("--cwd DIR", HANDLED, "run in this folder"),
    Flag("--input-file FILE", HANDLED, "read the prompt from a file, in place of stdin"),
    Flag("--as-claude", IGNORED, "behave as when called `claude`; for a wrapper script"),
    Flag("--demo", COMMAND, "run against a scripted model, with no account"),
    Flag("--detach", HANDLED, "print the run's name, and leave it working"),
    Flag("--list", COMMAND, "show runs"),
    Flag("--attach [NAME]", COMMAND, "look in on a run"),
    Flag("--logs NAME", COMMAND, "print a run's conversation"),
    Flag("--follow", HANDLED, "with --logs, go on until the run ends"),
    Flag("--send NAME", COMMAND, "steer a run with the prompt, or begin its next turn"),
    Flag("--answer NAME...", COMMAND, "answer a run: NAME allow|deny|CHOICE"),
    Flag("--question ID", HANDLED, "with --answer, answer only this question", read=some),
    Flag("--wait NAME", COMMAND, "print a run's output, and exit with its code"),
    Flag("--stop NAME|daemon|all", COMMAND, "end a run, the warm daemon, or everything"),
    Flag("--doctor", COMMAND, "check the set-up, spending nothing"),
    Flag("-h --help [all]", COMMAND, "show this help, or every flag"),
    Flag("-v --version", COMMAND, "show our version"),
]

PRINT_MODE = [
    # What interactive Claude Code ignores or rejects, and we carry out.
    Flag("-p --print", IGNORED),
    Flag("-o --output-format FORMAT", HANDLED, read=_FORMATS),
    Flag("--input-format FORMAT", HANDLED, read=one_of("text", "stream-json")),
    Flag("--verbose", HANDLED),
    Flag("--replay-user-messages", HANDLED),
    Flag("--await-initialize", IGNORED),
    Flag("--forward-subagent-text", HANDLED),
    Flag("--include-partial-messages", HANDLED),
    Flag("--include-hook-events", HANDLED),
    Flag("--json-schema SCHEMA", HANDLED),
    Flag("--max-turns TURNS", HANDLED, read=count),
    Flag("--max-budget-usd AMOUNT", HANDLED, read=positive),
    Flag("--no-session-persistence", HANDLED),
    Flag("--permission-prompt-tool TOOL", HANDLED, field="permission_prompt_tool_name"),
    Flag("--permission-prompts TARGET", HANDLED, read=one_of("host", "none")),
    Flag("-c --continue", HANDLED, field="continue_conversation"),
    Flag("-r --resume [ID]", HANDLED),
    Flag("--session-id UUID", HANDLED),
    Flag("--fork-session", HANDLED),
    Flag("--resume-session-at UUID", HANDLED),
    Flag("--resume-drops-turn UUID", HANDLED),
    Flag("--session-mirror", HANDLED),
    Flag("--settings FILE|JSON", HANDLED),
    Flag("-d --debug [FILTER]", HANDLED),
    Flag("--debug-file FILE", HANDLED),
    # What Claude Code carries out.
    Flag("--add-dir DIR...", field="add_dirs"),
    Flag("--agent NAME"),
    Flag("--agents FILE|JSON"),
    Flag("--allow-dangerously-skip-permissions", field="may_bypass"),
    Flag("--allowedTools --allowed-tools TOOL...", field="allowed_tools"),
    Flag("--append-system-prompt TEXT"),
    Flag("--append-system-prompt-file FILE"),
    Flag("--autocompact auto|TOKENS"),
    Flag("--bare"),
    Flag("--betas BETA..."),
    Flag("--brief"),
    Flag("--chrome"),
    Flag("--dangerously-skip-permissions", field="bypass"),
    Flag("--disable-slash-commands"),
    Flag("--disallowedTools --disallowed-tools TOOL...", field="disallowed_tools"),
    Flag("--effort LEVEL"),
    Flag("--exclude-dynamic-system-prompt-sections"),
    Flag("--fallback-model MODEL"),
    Flag("--file SPEC..."),
    Flag("--ide"),
    Flag("--max-thinking-tokens TOKENS"),
    Flag("--mcp-config FILE|JSON..."),
    Flag("-m --model MODEL"),
    Flag("-n --name NAME"),
    Flag("--no-chrome"),
    Flag("--permission-mode MODE"),
    Flag("--plugin-dir DIR"),
    Flag("--plugin-url URL"),
    Flag("--restricted"),
    Flag("--safe-mode"),
    Flag("--setting-sources SOURCES"),
    Flag("--strict-mcp-config"),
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
    Flag("--append-subagent-system-prompt TEXT", REFUSED, _PRINT_ONLY),
    Flag("--init", REFUSED, _PRINT_ONLY),
    Flag("--init-only", REFUSED, "it runs no prompt; use `claude` itself"),
    Flag("--maintenance", REFUSED, _PRINT_ONLY),
    Flag("--prompt-suggestions [on|off]", REFUSED, _PRINT_ONLY),
    Flag("--rewind-files UUID", REFUSED, "it runs no prompt; use `claude -p`"),
    Flag("--task-budget TOKENS", REFUSED, _PRINT_ONLY),
]

# Claude Code's own. The first few are for its background agents, and under our name mean our flags.
LIKE_OUR_FLAGS = {"attach": "attach", "logs": "logs", "stop": "stop", "kill": "stop"}
SUBCOMMANDS = {
    *LIKE_OUR_FLAGS, "accept-program", "agents", "auth", "auto-mode", "doctor", "gateway", "import",
    "install", "mcp", "plugin", "plugins", "purge", "remote-control", "respawn", "rm",
    "setup-token", "ultrareview", "update", "upgrade",
}
# fmt: on

FLAGS = {name: flag for flag in (*OURS, *PRINT_MODE) for name in flag.names}
BY_FIELD = {flag.field: flag for flag in FLAGS.values()}


def suggestion(unknown: str) -> str:
    """A line to add to an error, if a flag of ours is spelled nearly so."""
    import difflib

    close = difflib.get_close_matches(unknown, [flag.name for flag in OURS], 1, 0.8)
    return f"\n(Did you mean {close[0]}?)" if close else ""
