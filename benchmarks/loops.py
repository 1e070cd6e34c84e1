"""The loops that people run: something changes just before each call, in a git repository."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator

from benchmarks.rounds import Comparison, Contender, Sample, compare
from benchmarks.stage import Stage, mcp_server, staged
from benchmarks.warm import OURS
from claude_tmux.names import new_id

TYPICAL = "A developer's set-up"

# Makes the change before call number n, and returns the whole command.
Loop = Callable[[Stage, list[str], int], list[str]]

_START_HOOK = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo Today: $(date)"}]}]}


def run(rounds: int) -> Iterator[Comparison]:
    with staged(5000) as stage:
        set_up_as_a_developer(stage)
        yield _beside(TYPICAL, stage, _commit, rounds)
    for has_server in (True, False):
        for title, loop in _LOOPS.items():
            with staged() as stage:
                if has_server:
                    stage.home.write(".mcp.json", {"mcpServers": {"lab": mcp_server(1)}})
                if loop is _start_hook:
                    stage.home.write("~/.claude/settings.json", {"hooks": _START_HOOK})
                yield _beside(title + ", with the server" * has_server, stage, loop, rounds)


def set_up_as_a_developer(stage: Stage) -> None:
    """Two MCP servers, and an installed plugin with ten skills and a SessionStart hook."""
    home = stage.home
    home.write("CLAUDE.md", "Run the tests before each commit.\n" * 50)
    home.write(".mcp.json", {"mcpServers": {"docs": mcp_server(1), "issues": mcp_server(0.5)}})
    home.write("~/market/kit/.claude-plugin/plugin.json", {"name": "kit"})
    home.write("~/market/kit/hooks/hooks.json", {"hooks": _START_HOOK})
    for number in range(10):
        skill = f"---\ndescription: Does chore {number}\n---\nDo it."
        home.write(f"~/market/kit/skills/chore{number}/SKILL.md", skill)
    listed = [{"name": "kit", "source": "./kit"}]
    market = {"name": "market", "owner": {"name": "Benchmark"}, "plugins": listed}
    home.write("~/market/.claude-plugin/marketplace.json", json.dumps(market))
    stage.time(stage.claude, "plugin", "marketplace", "add", str(home.path / "market"), expect="")
    stage.time(stage.claude, "plugin", "install", "kit@market", expect="")


def _beside(title: str, stage: Stage, loop: Loop, rounds: int) -> Comparison:
    numbers = itertools.count()

    def contender(command: list[str]) -> Contender:
        def sample() -> Sample:
            return stage.time(*loop(stage, command, next(numbers)))

        return stage.rested(sample)

    commands = {"`claude -p`": stage.print_mode, OURS: [*stage.ours, "--warm", "--trace"]}
    return compare(title, {name: contender(each) for name, each in commands.items()}, rounds)


def _edit(stage: Stage, command: list[str], number: int) -> list[str]:
    stage.home.write(f"src/0/file{number % 50}.py", f"VALUE = -{number}\n")
    return [*command, "hello"]


def _commit(stage: Stage, command: list[str], number: int) -> list[str]:
    argv = _edit(stage, command, number)
    stage.git("commit", "-am", f"Step {number}")
    return argv


def _redirect(stage: Stage, command: list[str], number: int) -> list[str]:
    stage.home.write(f"review{number}.md", "")  # as the shell does, for `> review$i.md`
    return [*command, "hello"]


def _parallel(stage: Stage, command: list[str], number: int) -> list[str]:
    return ["env", f"PARALLEL_SEQ={number}", f"PARALLEL_JOBSLOT={number % 4}", *command, "hello"]


def _start_hook(stage: Stage, command: list[str], number: int) -> list[str]:
    return [*command, "hello"]


def _resume(stage: Stage, command: list[str], number: int) -> list[str]:
    conversation = new_id()
    stage.time(*stage.print_mode, "first", "--strict-mcp-config", "--session-id", conversation)
    return [*command, "again", "--resume", conversation]


_LOOPS: dict[str, Loop] = {
    "A commit": _commit,
    "An edit": _edit,
    "`> review$i.md`": _redirect,
    "GNU parallel's variables": _parallel,
    "A SessionStart hook": _start_hook,
    "`--resume` from disk": _resume,
}
