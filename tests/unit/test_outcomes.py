"""What is stored, and how runs and answers are told apart. None of this needs a process."""

import asyncio
import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.steps import colour_question

from claude_tmux.codec import decode
from claude_tmux.errors import UsageError
from claude_tmux.host import journal
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.question import Question
from claude_tmux.registry import lookup, outcomes
from claude_tmux.testing import Command, Home

SAMPLES = sorted((Path(__file__).parent / "outcomes").iterdir())
HEADER = decode(SAMPLES[0].read_bytes().partition(b"\n")[0], outcomes.HEADER)


@pytest.fixture
def empty():
    with Home("http://127.0.0.1:9") as home:
        yield home


def store(home, entries=(), **fields):
    run = replace(HEADER.run, **fields)
    outcomes.save(path := outcomes.path_of(home.env, run), replace(HEADER, run=run), entries)
    return Path(path)


def test_there_is_a_sample_of_each_format():
    assert [each.stem for each in SAMPLES] == [f"format-{n + 1}" for n in range(outcomes.FORMAT)]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_each_format_opens_whole(empty, sample):
    os.makedirs(folder := outcomes.folder(empty.env))
    shutil.copyfile(sample, Path(folder, sample.name))
    command = Command(empty, sys.executable, "-m", "claude_tmux")
    [run] = json.loads(command("--list", "-o", "json").stdout)
    assert (run["name"], run["state"], run["prompt"]) == ("sample", "done", "say hi")
    assert command("--wait", "sample").stdout == "Done.\n"
    assert len(command("--wait", "sample", "-o", "stream-json").messages) == 6
    logs = "> say hi\n\nLooking.\n\n* Bash(echo hi)\n  | hi\n\nDone.\n\n"
    assert command("--logs", "sample").stdout == logs


def test_a_failed_write_leaves_the_earlier_file(empty):
    def entries():
        yield b"{"
        raise OSError

    path = store(empty, exit_code=None)
    with pytest.raises(OSError):
        store(empty, entries())
    assert list(path.parent.iterdir()) == [path]
    assert [run.state for run in lookup.everything(empty.env)] == ["killed"]


def test_looking_for_a_dead_run_removes_nothing(empty):
    bystander = empty.write("folder/file", "")
    store(empty, exit_code=None, path=str(bystander.parent))
    assert [run.state for run in lookup.everything(empty.env)] == ["killed"]
    assert bystander.exists()


def test_the_old_go_and_then_the_oldest_that_do_not_fit(empty, monkeypatch):
    paths = [store(empty, id=f"run-{age}") for age in (31, 3, 2, 1)]
    for path, age in zip(paths, (31, 3, 2, 1), strict=True):
        os.utime(path, (time.time() - age * 86400,) * 2)
    (stranger := path.with_name("notes.txt")).write_text("x" * 10_000)
    assert [run.id for run in outcomes.stored(empty.env).values()] == ["run-3", "run-2", "run-1"]
    monkeypatch.setattr(outcomes, "ROOM", 2 * path.stat().st_size)
    outcomes.stored(empty.env)
    assert set(path.parent.iterdir()) == {*paths[2:], stranger}


@pytest.mark.parametrize(
    ("name", "found"),
    [("fix", "b-2"), ("a-1", "a-1"), ("fix-m", "c-3"), ("s1", "a-1"), ("fi", None), ("", None)],
)
def test_names(empty, name, found):
    for number, (run_id, title) in enumerate([("a-1", "fix"), ("b-2", "fix"), ("c-3", "fix-more")]):
        store(empty, id=run_id, title=title, session_id=f"s{number + 1}xx", began=number + 1)
    if found:
        assert lookup.named(empty.env, name).id == found
    else:
        with pytest.raises(UsageError):
            lookup.named(empty.env, name)


def test_a_journal_that_is_full_keeps_the_results(empty, monkeypatch):
    monkeypatch.setattr(journal, "LONGEST", 2_000_000)
    written = journal.Journal(Client(), empty.env, id)
    for kind in ["assistant"] * 1000 + ["result"]:
        written.emit({"type": kind, "text": "x" * 5000})
    written.add(outcomes.Entry(exit=(0, None)))

    async def read():
        return b"".join([piece async for piece in written.pieces(follows=True)])

    *kept, notice, result, last = map(json.loads, asyncio.run(read()).splitlines())
    assert (len(kept), result["message"]["type"], last) == (512, "result", {"exit": [0, None]})
    assert "only results" in notice["notice"]


@pytest.mark.parametrize("words", [[], ["allow"], ["3"], ["Teal", "Rust"], ["Teal,Rust"], ["Tea"]])
def test_a_wrong_answer_names_the_choices(words):
    with pytest.raises(UsageError, match=r"Teal.+Rust"):
        Question.about("AskUserQuestion", colour_question().input).reply(words)
