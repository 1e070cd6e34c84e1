"""All of a user's runs, alive or finished, and which one a name means."""

from __future__ import annotations

from claude_tmux.errors import UsageError
from claude_tmux.protocol.readable import one_line
from claude_tmux.registry import outcomes
from claude_tmux.registry.status import UNUSED, RunStatus, live

FINISHED = ("done", "failed", "killed")


class UnknownRun(UsageError):
    """No run has that name."""


def everything(env: dict[str, str]) -> list[RunStatus]:
    """Oldest first. A run that is alive stands for its outcome too."""
    alive = live(env)
    runs = {(run.id, run.session_id): run for run in (*outcomes.stored(env).values(), *alive)}
    return sorted(runs.values(), key=lambda run: run.began or run.started)


def named(env: dict[str, str], name: str) -> RunStatus:
    """A run at work goes before one that is live in the daemon, and that before the finished."""
    runs = everything(env)
    used = [run for run in runs if run.state not in UNUSED]
    found = [run for run in runs if name in (run.id, *run.former_ids)]
    found = found or [run for run in used if name in (run.title, run.session_id)]
    if name and not found:
        found = [r for r in used if any(n.startswith(name) for n in (r.id, r.title, r.session_id))]
        if len({run.name for run in found}) > 1:
            raise _ambiguous(name, found)
    if not (name and found):
        raise UnknownRun(f"no run is named {name!r}: see --list")
    alive = [run for run in found if run.state not in FINISHED]
    if len(first := [run for run in alive if run.state != "live"] or alive) > 1:
        raise _ambiguous(name, first)
    return (first or found)[-1]


def _ambiguous(name: str, runs: list[RunStatus]) -> UsageError:
    rows = (one_line(f"{r.id} ({r.name}, {r.state}) in {r.folder}: {r.prompt[:50]}") for r in runs)
    listed = "".join(f"\n  {row}" for row in rows)
    return UsageError(f"{name!r} could mean {len(runs)} runs. Use one of these ids:{listed}")
