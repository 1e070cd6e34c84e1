"""Large prompts, replies, runs and transcripts, each at two sizes to show how they grow."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.rounds import Comparison, Contender, Sample, compare, timed
from benchmarks.stage import REPLY, Stage, staged
from claude_tmux.claude.transcript import Follower
from claude_tmux.names import new_id
from claude_tmux.testing import ToolUse
from claude_tmux.testing.script import Step

_LINE = "A line of ordinary text, with a number in it: {:06}\n"
_STREAM = ("--output-format=stream-json", "--verbose")
_READ = ToolUse("Bash", {"command": "cat src/0/*.py"})
# Otherwise both refuse a prompt that does not fit a real model.
_ENDLESS_CONTEXT = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "100000000"}


def run(rounds: int) -> Iterator[Comparison]:
    few = max(3, rounds // 5)
    with staged() as stage:
        stage.home.env |= _ENDLESS_CONTEXT
        for size in (1, 10):
            yield _beside(stage, f"{size} MB prompt", [], few, stdin=_text(size).encode())
        for size in (1, 10):
            yield _beside(stage, f"{size} MB reply", [_text(size) + REPLY], few)
        yield _beside(stage, "50 tool calls, as text", [_READ] * 50, few, flags=())
        for calls in (50, 500):
            yield _beside(stage, f"{calls} tool calls", [_READ] * calls, few if calls == 50 else 1)
        yield from _transcripts(stage, few)


def _text(megabytes: int) -> str:
    return "".join(map(_LINE.format, range(megabytes * 1_000_000 // len(_LINE.format(0)))))


def _beside(
    stage: Stage,
    title: str,
    script: Sequence[Step],
    rounds: int,
    stdin: bytes = b"",
    flags: tuple[str, ...] = _STREAM,
) -> Comparison:
    def contender(command: list[str]) -> Contender:
        def sample() -> Sample:
            stage.api.script(*script)
            measured = stage.time(*command, "go", *flags, stdin=stdin)
            # This process now holds the requests, and a child's peak starts from its parent's.
            return measured._replace(peak=None)

        return sample

    contenders = {"`claude -p`": stage.print_mode, "claude-tmux": stage.weighed}
    return compare(title, {name: contender(each) for name, each in contenders.items()}, rounds)


def _transcripts(stage: Stage, rounds: int) -> Iterator[Comparison]:
    small, large = _conversation(stage), _conversation(stage)
    _pad(large, 100_000_000)
    stage.api.script()

    def resume(path: Path, *flags: str) -> Contender:
        def sample() -> Sample:
            measured = stage.time(*stage.weighed, "again", "-o", "json", "-r", path.stem, *flags)
            return measured._replace(peak=None)

        return sample

    for driver, flags in (("relay", ()), ("transcript", ("--safe-mode",))):
        contenders = {"Small": resume(small, *flags), "100 MB": resume(large, *flags)}
        yield compare(f"Resuming, {driver} driver", contenders, rounds)

    def with_json() -> None:
        with large.open("rb") as file:
            for line in file:
                json.loads(line)

    def with_ours() -> None:
        for _ in Follower(str(large)).read():
            pass

    decoders = {"`json.loads`": timed(with_json), "claude-tmux": timed(with_ours)}
    yield compare("Decoding 100 MB of transcript", decoders, rounds)


def _conversation(stage: Stage) -> Path:
    """The transcript of a real run with ten tool calls."""
    conversation = new_id()
    stage.api.script(*[_READ] * 10)
    stage.time(*stage.ours, "go", "--session-id", conversation)
    return next(stage.home.path.rglob(f"{conversation}.jsonl"))


def _pad(path: Path, size: int) -> None:
    """Put copies of a transcript's own records before it, as abandoned branches."""
    real = path.read_bytes()
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(real)
