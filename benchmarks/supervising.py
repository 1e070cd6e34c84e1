"""The flags that act on runs, beside Python's own start, and what detaching costs."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator

import claude_tmux
from benchmarks.rounds import Comparison, Contender, Sample, compare, timed
from benchmarks.stage import REPLY, Stage, staged
from claude_tmux.testing import Pause, Reply

_RUNS = 50
_LIFTED = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "100000000"}


def run(rounds: int) -> Iterator[Comparison]:
    yield from _fifty_runs(rounds)
    with staged() as stage:
        yield _detaching(stage, rounds)


def _fifty_runs(rounds: int) -> Iterator[Comparison]:
    with staged() as stage:
        stage.home.env |= _LIFTED
        for name, reply in (("small", REPLY), ("large", REPLY * 100_000)):
            stage.api.script(reply)
            stage.time(*stage.ours, "hello", "--detach", f"--name={name}", expect=name)
            stage.time(*stage.ours, "--wait", name)
        stage.api.default = Reply(Pause(threading.Event()), REPLY)
        for number in range(_RUNS):
            stage.time(*stage.ours, "hello", "--detach", f"--name=job{number}", expect="job")
        time.sleep(5)  # for the last to finish its start

        def command(*args: str, expect: str = "") -> Contender:
            return lambda: Sample(stage.time(*stage.ours, *args, expect=expect).wall)

        yield compare(
            f"With {_RUNS} runs at work",
            {
                "Python's start": lambda: Sample(
                    stage.time(sys.executable, "-c", "", expect="").wall
                ),
                "`--list`": command("--list", expect="job49"),
                "`--list -o json`": command("--list", "-o", "json", expect="job49"),
                "`--send`": command("--send", "job7", "more"),
                "`--logs`": command("--logs", "job8", expect="hello"),
                "`--wait`, finished": command("--wait", "small", expect=REPLY),
                "`--wait`, finished, 1 MB reply": command("--wait", "large", expect=REPLY),
            },
            rounds,
        )
        env = stage.home.env
        job, large = (claude_tmux.find_run(name, env=env) for name in ("job9", "large"))
        yield compare(
            "The same, in the library",
            {
                "`list_runs`": timed(lambda: claude_tmux.list_runs(env=env)),
                "`send`": timed(lambda: job.send("more")),
                "`wait`, 1 MB reply": timed(large.wait),
            },
            rounds,
        )


def _detaching(stage: Stage, rounds: int) -> Comparison:
    def script(text: str) -> Contender:
        def sample() -> Sample:
            wall = stage.time("/bin/sh", "-c", text, expect="").wall
            stage.rest()
            return Sample(wall)

        return sample

    contenders = {"`claude -p`": script("claude -p hello")}
    for flags in ("--detach", "--detach --warm"):
        contenders[f"`{flags}`, until it returns"] = script(f"claude-tmux hello {flags}")
        both = f'claude-tmux --wait "$(claude-tmux hello {flags})"'
        contenders[f"`{flags}`, then `--wait`"] = script(both)
    return compare("Detaching", contenders, rounds)
