"""Command lines that are for Claude Code itself: its subcommands, and under its name much more."""

from __future__ import annotations

import os
import sys
from itertools import takewhile

from claude_tmux.argv import parse, spell
from claude_tmux.errors import StartupError, UsageError
from claude_tmux.flags import BY_FIELD, COMMAND, FLAGS, LIKE_OUR_FLAGS, OURS, SUBCOMMANDS
from claude_tmux.names import SETTINGS_FILE

_OF_PRINT_MODE = ("print", "output_format", "input_format")
_SHARED = ("help", "version")
_DEPTH, _DEEPEST = "CLAUDE_TMUX_DEPTH", 8  # how often we have become what we took for Claude Code
_ENDLESS = "`claude` runs claude-tmux again: set CLAUDE_TMUX_CLAUDE_PATH to Claude Code itself"


def run_if_theirs(program: str, argv: list[str]) -> int | None:
    """Become Claude Code if the command line is for it. Only Windows returns its exit code."""
    if any(
        word.startswith(spell("settings", "")[0]) and word.endswith(SETTINGS_FILE) for word in argv
    ):
        raise StartupError(_ENDLESS)
    ours, theirs, fields, word = _sort(argv)
    name = os.path.splitext(os.path.basename(program))[0].lower()
    as_claude = name == "claude" or "as_claude" in fields
    is_our_command = any(BY_FIELD[f].role == COMMAND and f not in _SHARED for f in fields)
    if is_our_command or fields & {*_OF_PRINT_MODE} or not (as_claude or word in SUBCOMMANDS):
        return None
    if word in LIKE_OUR_FLAGS and not as_claude:
        raise UsageError(
            f"`{word}` is Claude Code's, for its own background agents. For a run of ours, use "
            f"{BY_FIELD[LIKE_OUR_FLAGS[word]].name}; to send it as a prompt, put -- before it"
        )
    from claude_tmux.claude.program import find_claude

    config = parse(ours, dict(os.environ), os.getcwd())
    if (depth := config.number(_DEPTH, 0)) >= _DEEPEST:
        raise StartupError(_ENDLESS)
    claude, env = find_claude(config), config.env | {_DEPTH: str(depth + 1)}
    import signal

    try:
        os.chdir(config.cwd)
        if sys.platform == "win32":  # where `exec` leaves the caller nothing to wait for
            import subprocess

            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call([claude, *theirs], env=env)
        else:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
                signal.signal(number, signal.SIG_DFL)
            os.execve(claude, [claude, *theirs], env)
    except OSError as error:
        raise StartupError(f"cannot run {claude}: {error.strerror}") from None


def _sort(argv: list[str]) -> tuple[list[str], list[str], set[str], str | None]:
    """Our flags, all else, the fields of the flags, and the first word that is no flag's value."""
    ours: list[str] = []
    theirs: list[str] = []
    fields: set[str] = set()
    word, rest = None, argv[::-1]
    while rest and rest[-1] != "--" and word not in SUBCOMMANDS:
        taken = [rest.pop()]
        name, equals, _ = taken[0].partition("=")
        if not name.startswith("-"):
            word = "" if word is not None else name
        elif flag := FLAGS.get(name) or FLAGS.get(name[:2]):
            fields.add(flag.field)
            if flag.value and name in FLAGS and not equals:
                if rest and not flag.value.startswith("["):
                    taken.append(rest.pop())
                while (
                    rest
                    and not rest[-1].startswith("-")
                    and (flag.value.endswith("...") or len(taken) == 1)
                ):
                    taken.append(rest.pop())
            if flag in OURS and flag.field not in _SHARED:
                ours += taken
                continue
        theirs += taken
    if word in SUBCOMMANDS:  # print mode's flags may follow a prompt of one word
        following = takewhile(lambda each: each in FLAGS, reversed(rest))
        fields |= {FLAGS[name].field for name in following} & {*_OF_PRINT_MODE}
    return ours, theirs + rest[::-1], fields, word
