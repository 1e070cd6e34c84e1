"""Warm calls, each beside the same call to `claude -p`. Only wall time is the caller's own."""

from __future__ import annotations

import itertools
import json
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rounds import Comparison, Contender, Sample, compare
from benchmarks.stage import REPLY, Stage, mcp_server, staged
from claude_tmux.names import new_id
from claude_tmux.testing import Pause, Reply, Request, ToolUse

OURS = "claude-tmux `--warm`"
NEW, RESUMED = "New conversation", "`--resume`"
NEW_WITH_MCP, RESUMED_WITH_MCP = (f"{title}, MCP server that takes 1 s" for title in (NEW, RESUMED))

_SLOW_MCP = "--mcp-config=" + json.dumps({"mcpServers": {"lab": mcp_server(1)}})
_DECORATED = "".join(f"+ @app.route('/{n}')\n+ def view{n}(): ...\n" for n in range(2000))
_JSON = "--output-format=json"
_STREAM = ("--output-format=stream-json", "--verbose")

# Makes a contender out of a command: `claude -p`, or ours.
Case = Callable[[Stage, list[str]], Contender]


def run(rounds: int) -> Iterator[Comparison]:
    few = max(3, rounds // 4)
    yield _beside(NEW, _new("hello"), rounds, json=_new("hello", _JSON))
    yield _beside(RESUMED, _resumed(), rounds, json=_resumed(_JSON))
    yield _beside(NEW_WITH_MCP, _new("hello", _SLOW_MCP), few, json=_new("hello", _SLOW_MCP, _JSON))
    yield _beside(RESUMED_WITH_MCP, _resumed(_SLOW_MCP), few, json=_resumed(_SLOW_MCP, _JSON))
    yield _beside("Back to back, beyond the model's 1 s", _back_to_back, few)
    yield _misses(rounds)
    yield _beside("Prompt with `@file`", _new("see @src/0/file1.py"), rounds)
    yield _beside("Prompt with 2,000 decorators", _new(_DECORATED), rounds)
    yield _beside("stream-json", _new("hello", *_STREAM), rounds)
    if shutil.which("tmux"):
        yield _beside("`--watch`", _watched, rounds)
    yield _beside("Repository of 20,000 files", _new("hello"), rounds, files=20_000)
    yield _beside("Each call writes a file", _editing, rounds)
    yield _beside("8 callers at once", _crowd, few)


def _beside(title: str, case: Case, rounds: int, files: int = 50, **variants: Case) -> Comparison:
    with staged(files) as stage:
        ours = [*stage.ours, "--warm"]
        contenders = {"`claude -p`": case(stage, stage.print_mode), OURS: case(stage, ours)}
        contenders |= {f"{OURS}, {name}": each(stage, ours) for name, each in variants.items()}
        return compare(title, {name: stage.rested(c) for name, c in contenders.items()}, rounds)


def _new(*args: str) -> Case:
    return lambda stage, command: stage.contender(*command, *args)


def _watched(stage: Stage, command: list[str]) -> Contender:
    return stage.contender(*command, "hello", *(["--watch"] if "--warm" in command else []))


def _resumed(*args: str) -> Case:
    def case(stage: Stage, command: list[str]) -> Contender:
        conversation = new_id()
        stage.time(*command, "first", "--session-id", conversation, *args)
        return stage.contender(*command, "again", "--resume", conversation, *args)

    return case


def _back_to_back(stage: Stage, command: list[str]) -> Contender:
    stage.api.default = Reply(Pause(1), REPLY)
    return lambda: Sample(sum(stage.time(*command, "hello").wall - 1 for _ in range(4)) / 4)


def _editing(stage: Stage, command: list[str]) -> Contender:
    numbers = itertools.count()

    def reply(request: Request) -> str | ToolUse:
        edit = ToolUse("Write", {"file_path": f"new{next(numbers)}.txt", "content": "x"})
        return REPLY if request.tool_results else edit

    stage.api.default = reply
    # Each in a repository of its own, or one's edit would be the other's change between calls.
    folder = stage.home.project / ("ours" if "--warm" in command else "theirs")
    stage.time("git", "clone", ".", str(folder), expect="")
    stage.home.trust(folder)
    return stage.contender("env", "-C", str(folder), *command, "go", "--allowedTools=Write")


def _crowd(stage: Stage, command: list[str]) -> Contender:
    def sample() -> Sample:
        began = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: stage.time(*command, "hello"), range(8)))
        return Sample(time.perf_counter() - began)

    return sample


def _misses(rounds: int) -> Comparison:
    with staged() as stage, staged() as empty:
        numbers = itertools.count()

        def first_call() -> Sample:
            sample = empty.time(*empty.ours, "--warm", "hello")
            empty.time(*empty.ours, "--stop", "all", expect="")
            return sample

        def miss() -> Sample:
            stage.home.write("CLAUDE.md", f"Change {next(numbers)}")
            return stage.time(*stage.ours, "--warm", "hello")

        cold = empty.contender(*empty.ours, "hello")
        contenders = {"claude-tmux, cold": cold, "First call": first_call, "Stale spare": miss}
        return compare("Misses", {name: stage.rested(c) for name, c in contenders.items()}, rounds)
