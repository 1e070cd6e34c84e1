"""`--help`: one screen of what people need first, and `--help all` for the rest."""

from __future__ import annotations

import textwrap

from claude_tmux import flags

_HEAD = """\
Usage: claude-tmux [flags] [--] [prompt]

Runs a prompt in interactive Claude Code, and prints what `claude -p` prints.

  claude-tmux "explain this repo"
  git diff | claude-tmux -p "review this" --output-format json

"""
_FIRST = ("detach", "ask", "warm", "trust", "timeout")
_THEN = ("list", "attach", "logs", "send", "answer", "wait", "stop", "doctor")
_TAIL = """
Claude Code's own flags work too, such as --name NAME, -m MODEL, -o json,
--resume ID and --allowedTools. `--help all` lists every flag.
"""


def help_text(everything: bool) -> str:
    if not everything:
        return _HEAD + _rows([flags.BY_FIELD[name] for name in (*_FIRST, *_THEN)]) + _TAIL
    refused = [flag for flag in flags.PRINT_MODE if flag.role == flags.REFUSED]
    working = [flag for flag in flags.PRINT_MODE if flag not in refused]
    return (
        f"{_HEAD}Settings, each also read from CLAUDE_TMUX_<NAME>:\n{_rows(flags.SETTINGS)}\n"
        f"More of ours:\n{_rows([flag for flag in flags.OURS if flag not in flags.SETTINGS])}\n"
        f"As in `claude --help`:\n{_names(working)}\n\nRefused:\n{_names(refused)}\n"
    )


def _rows(rows: list[flags.Flag]) -> str:
    width = max(len(flag.usage) for flag in rows)
    return "".join(f"  {flag.usage:{width}}  {flag.text}\n" for flag in rows)


def _names(rows: list[flags.Flag]) -> str:
    names = ", ".join("/".join(flag.names) for flag in rows)
    return textwrap.fill(
        names, 80, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
