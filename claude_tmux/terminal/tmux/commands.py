"""The tmux commands that make a session and move it between its three states.

locked    a watcher can detach, scroll and press Escape, and nothing else
shared    their keys reach the program, but tmux's own commands stay out of reach
released  an ordinary tmux session
"""

from __future__ import annotations

from claude_tmux.errors import UsageError
from claude_tmux.terminal.base import Watch

Commands = list[list[str]]

_LOCKED, _SHARED, _PREFIXED = "claude-tmux-locked", "claude-tmux-shared", "claude-tmux-prefixed"

# tmux's own prefix table can paste, kill and run anything, so C-b leads to one of ours instead.
_KEY_TABLES = {
    _LOCKED: {
        "C-b": f"switch-client -T {_PREFIXED}",
        "Escape": "select-pane -e ; send-keys Escape ; select-pane -d",
        "PPage": "copy-mode -eu",
        "WheelUpPane": "copy-mode -e",
        "Any": "refresh-client -S",
    },
    _SHARED: {"C-b": f"switch-client -T {_PREFIXED}"},
    "copy-mode": {"C-b": f"switch-client -T {_PREFIXED}"},
    _PREFIXED: {"d": "detach-client", "[": "copy-mode", "Any": "refresh-client -S"},
}

_UNTIL_RELEASED = {
    "prefix": "None",
    "prefix2": "None",
    "assume-paste-time": "0",  # or keys that come quickly skip the key table
    "mouse": "on",
}

# `tmux attach` with no server starts one that has read the user's config. These overrule it.
_ALWAYS = {
    "destroy-unattached": "off",
    "remain-on-exit": "off",
    "status": "on",
    "status-format[0]": " #{session_name} | #{@keyboard} | C-b d detaches | #{@label}",
}

_LABEL_LENGTH = 200


def new_session(watch: Watch, size: tuple[int, int], pane: list[str]) -> Commands:
    """One chain, so that nobody can attach before the keyboard is locked."""
    name = watch.name
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        raise UsageError(f"{name!r} cannot name a run: use letters, digits, - and _")
    dimensions = ["-x", str(size[0]), "-y", str(size[1])]
    return [
        ["new-session", "-d", "-s", name, "-n", name, *dimensions, "--", *pane],
        ["resize-window", "-t", _target(name), *dimensions],  # which also pins the size
        *(
            ["bind-key", "-T", table, key, action]
            for table, bindings in _KEY_TABLES.items()
            for key, action in bindings.items()
        ),
        *_set(name, {**_ALWAYS, **_UNTIL_RELEASED, "@label": _as_text(watch.label)}),
        *lock(name),
    ]


def lock(name: str) -> Commands:
    return [
        # From tmux 3.4 a bracketed paste skips every key table, so the pane's input goes off too.
        ["select-pane", "-d", "-t", _target(name)],
        *_set(name, {"key-table": _LOCKED, "@keyboard": "keys are ignored, Esc interrupts"}),
    ]


def share(name: str) -> Commands:
    return [
        ["select-pane", "-e", "-t", _target(name)],
        ["copy-mode", "-q", "-t", _target(name)],  # show what they are asked to answer
        *_set(name, {"key-table": _SHARED, "@keyboard": "the keyboard is yours"}),
    ]


def release(name: str) -> Commands:
    options = [*_UNTIL_RELEASED, "key-table", "window-size"]
    return [*share(name), *(["set-option", "-u", "-t", _target(name), each] for each in options)]


def _target(name: str) -> str:
    return f"={name}:"  # without `=`, a session that has ended matches any with a longer name


def _set(name: str, options: dict[str, str]) -> Commands:
    return [["set-option", "-t", _target(name), *option] for option in options.items()]


def _as_text(label: str) -> str:
    """tmux does not expand an option's value again, but it does draw the `#[styles]` in it."""
    printable = "".join(each if each.isprintable() else " " for each in label[:_LABEL_LENGTH])
    return printable.replace("#", "##")
