"""What `--list` prints."""

from __future__ import annotations

import time

from claude_tmux.codec import encode
from claude_tmux.protocol.readable import harmless, one_line
from claude_tmux.registry.lookup import FINISHED
from claude_tmux.registry.status import RunStatus, described

_WIDTH = 50
_MOST_FINISHED = 20  # in the table


def listing(runs: list[RunStatus], output_format: str) -> bytes:
    if output_format != "text":
        return encode([described(run) for run in runs]) + b"\n"
    hidden = {run.path for run in [r for r in runs if r.state in FINISHED][:-_MOST_FINISHED]}
    names = [run.name for run in runs]
    rows = [("NAME", "STATE", "AGE", "COST", "FOLDER", "PROMPT", "NOW")]
    rows += [_row(run, names.count(run.name) > 1) for run in runs if run.path not in hidden]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"and {len(hidden)} that finished earlier: see -o json"] * bool(hidden)
    return "".join(f"{line}\n" for line in lines).encode()


def _row(run: RunStatus, has_namesakes: bool) -> tuple[str, str, str, str, str, str, str]:
    return (
        one_line(f"{run.name} ({run.id})" if has_namesakes and run.title else run.name),
        run.state,
        _duration(described(run)["age"]),
        "" if run.cost is None else f"${run.cost:.2f}",
        harmless(run.folder).replace("\n", "?").replace("\t", "?"),
        one_line(run.prompt)[:_WIDTH],
        one_line(_now(run)),
    )


def _now(run: RunStatus) -> str:
    if question := run.question:
        return f"{question.text} [{question.usage}]" if question.tool else question.text
    if run.resets_at:
        return time.strftime("resets %a %H:%M", time.localtime(run.resets_at))
    return f"exit {run.exit_code}" if run.exit_code else run.tool or ""


def _duration(seconds: int) -> str:
    minutes, hours = seconds // 60, seconds // 3600
    if hours:
        return f"{hours // 24}d" if hours >= 48 else f"{hours}h"
    return f"{minutes}:{seconds % 60:02}"
