"""The tmux commands that make a session: its keys, and its status line."""

from __future__ import annotations

from claude_tmux.terminal.tmux.pane import CLOSE, OPEN

Commands = list[list[str]]

STATUS_LINES = 2
PREFIX = "C-b"
# Lists of clients' process ids: those inside a tmux that takes our prefix, and those that are not.
NESTED, NOT_NESTED = "@nested", "@not-nested"

_ROOT, _PREFIXED = "claude-tmux-root", "claude-tmux-prefixed"
_LONGEST_TEXT = 200


def _tell(word: str, target: str = "") -> str:
    """A command that sends the host a word."""
    return f"send-keys {target} -H {(OPEN + word.encode() + CLOSE).hex(' ')}"


def _key(word: str) -> str:
    return f"copy-mode -q ; {_tell(word)}"


# tmux's own prefix table can paste, kill and run anything, so the prefix leads to one of ours.
_KEY_TABLES = {
    _ROOT: {
        PREFIX: f"switch-client -T {_PREFIXED}",
        "PPage": "copy-mode -eu",
        "WheelUpPane": "copy-mode -e",
    },
    _PREFIXED: {
        "d": "detach-client",
        "[": "copy-mode",
        "s": _key("switch"),
        "m": _key("write"),
        "t": _key("take"),
        "y": _key("allow"),
        "n": _key("deny"),
        PREFIX: f"send-keys {PREFIX}",
        "Any": "refresh-client -S",
    },
    "copy-mode": {PREFIX: f"switch-client -T {_PREFIXED}"},
}
_UNTIL_RELEASED = {
    "prefix": "None",
    "prefix2": "None",
    "key-table": _ROOT,
    "assume-paste-time": "0",  # or keys that come quickly skip the key table
    "mouse": "on",
}

_AGE = "#{e|-:%s,#{@began}}"
_SECONDS = f"#{{e|m:{_AGE},60}}"
_CLOCK = f"#{{e|/:{_AGE},60}}:#{{?#{{e|<:{_SECONDS},10}},0,}}{_SECONDS}"
_IS_LISTED = "#{{m:* #{{client_pid}} *,#{{{}}}}}"
_LOOKS_NESTED = "#{m/r:^(tmux|screen),#{client_termname}}"
_IS_NESTED = (
    f"#{{?{_IS_LISTED.format(NOT_NESTED)},0,#{{||:{_IS_LISTED.format(NESTED)},{_LOOKS_NESTED}}}}}"
)
_PREFIX_HINT = f"{PREFIX}#{{?{_IS_NESTED}, {PREFIX},}}"
# `tmux attach` with no server starts one that has read the user's config. These overrule it.
_ALWAYS = {
    "destroy-unattached": "off",
    "remain-on-exit": "off",
    "window-size": "latest",
    "status": str(STATUS_LINES),
    "status-interval": "1",
    "status-format[0]": f" #{{@name}} | #{{@state}} {_CLOCK}#{{@cost}} | #{{@doing}}",
    "status-format[1]": f" #{{?@draft,#{{@draft}},{_PREFIX_HINT} then #{{@keys}}}}",
}
# The hook has no session of its own, since the client has left it.
_ON_DETACH = "#{S:#{?@taken," + _tell("left", "-t =#{session_name}:") + " ; ,}}"


def new_session(name: str, size: tuple[int, int], pane: list[str]) -> Commands:
    """One chain, so that nobody can attach before the keys are set."""
    dimensions = ["-x", str(size[0]), "-y", str(size[1])]
    return [
        ["new-session", "-d", "-s", name, "-n", name, *dimensions, "--", *pane],
        *(
            ["bind-key", "-T", table, key, action]
            for table, bindings in _KEY_TABLES.items()
            for key, action in bindings.items()
        ),
        ["set-option", "-s", "escape-time", "50"],
        ["set-hook", "-g", "client-detached", f"run-shell -C '{_ON_DETACH}'"],
        *_set(name, _ALWAYS | _UNTIL_RELEASED),
    ]


def describe(name: str, fields: dict[str, str]) -> Commands:
    return _set(name, {f"@{field}": _as_text(text) for field, text in fields.items()})


def choose(name: str) -> Commands:
    """Cover this session with a list of all, and a preview of each."""
    row = "#{@name} | #{@state}#{@cost} | #{@doing}"
    return [["choose-tree", "-sZ", "-O", "name", "-F", row, "-t", target(name)]]


def release(name: str) -> Commands:
    """Make it an ordinary session."""
    return [["set-option", "-u", "-t", target(name), option] for option in _UNTIL_RELEASED]


def target(name: str) -> str:
    return f"={name}:"  # without `=`, a session that has ended matches any with a longer name


def _set(name: str, options: dict[str, str]) -> Commands:
    return [["set-option", "-t", target(name), "--", *option] for option in options.items()]


def _as_text(text: str) -> str:
    """tmux does not expand an option's value again, but it does draw the `#[styles]` in it."""
    printable = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_TEXT])
    return printable.replace("#", "##")
