"""A one-line call with nothing running beforehand."""

from __future__ import annotations

import asyncio
import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rounds import Comparison, Sample, compare
from benchmarks.stage import REPLY, SCRIPTS, Stage, staged
from claude_tmux.argv import parse
from claude_tmux.claude.launch import environment
from claude_tmux.terminal import Program, spawn

TITLE = "Cold call"


def run(rounds: int) -> Iterator[Comparison]:
    with staged() as stage, staged() as switched_off:
        switched_off.home.switch_plugins_off()
        contenders = {
            "`claude -p`": stage.contender(*stage.print_mode, "hello"),
            "Interactive Claude Code, bare": lambda: asyncio.run(_bare(stage)),
            "claude-tmux": stage.contender(*stage.ours, "hello"),
            "claude-tmux, json": stage.contender(*stage.weighed, "hello", "-o", "json"),
            "claude-tmux, stream-json": stage.contender(
                *stage.weighed, "hello", "-o", "stream-json"
            ),
            "claude-tmux `--safe-mode`": stage.contender(*stage.weighed, "hello", "--safe-mode"),
        }
        contenders["`claude -p`, plugins switched off"] = switched_off.contender(
            *stage.print_mode, "hello"
        )
        contenders["claude-tmux, plugins switched off"] = switched_off.contender(
            *stage.ours, "hello"
        )
        if shutil.which("tmux"):
            contenders["claude-tmux `--watch`"] = stage.contender(
                *stage.weighed, "hello", "--watch"
            )
        if (rival := SCRIPTS / "claude-p").exists():
            contenders["claude-p"] = stage.contender(str(rival), "hello", "--preserve-provider-env")
        yield compare(TITLE, contenders, rounds)


async def _bare(stage: Stage) -> Sample:
    """The floor: no plugin, no Python to start, and SIGTERM as soon as the reply shows."""
    home = stage.home
    env = environment(parse([], home.env, str(home.project)))
    argv = [stage.claude, "hello", "--permission-mode=default"]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    terminal = spawn("native", Program(argv, env, str(home.project)))
    try:
        while REPLY.encode() not in terminal.output():
            await terminal.changed()
        status = Path(f"/proc/{terminal.pid}/status").read_text()
        terminal.terminate()
        await terminal.wait()
    finally:
        terminal.close()
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Sample(wall, cpu, int(status.partition("VmHWM:")[2].split()[0]) / 1024)
