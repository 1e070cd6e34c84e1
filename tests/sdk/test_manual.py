"""The examples in the manual, run as they stand."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support.steps import write

from claude_tmux.testing import Command

DOCS = Path(__file__).parents[2] / "docs"
TEXT = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("library.md", "programs.md"))
ONE_SHOT, CHAT, APPROVAL, MANY, DETACHED, OFFICIAL = re.findall(r"(?s)```python\n(.*?)```", TEXT)


@pytest.fixture
def printed(api, home):
    def run(example):
        finished = Command(home, sys.executable, "-c", example)()
        assert finished.code == 0, finished.stderr
        return finished.stdout.splitlines()

    api.default = lambda request: request.prompt.upper()
    return run


def test_one_shot(printed, api):
    assert printed(ONE_SHOT) == ["SAY HELLO"]
    assert "haiku" in api.requests[0].body["model"]


def test_chat(printed, api):
    assert printed(CHAT) == ["WHICH NUMBER WAS IT?"]
    assert "Remember the number 7" in str(api.requests[1].body["messages"])


def test_approval(printed, api, home):
    api.script(write("notes.md"), write("notes.txt"), "done")
    assert printed(APPROVAL) == ["1 denied"]
    assert [file.name for file in home.project.iterdir()] == ["notes.md"]


@pytest.mark.slow
def test_many_prompts(printed):
    assert printed(MANY) == [f"SPELL {n}" for n in range(20)]


def test_detached(printed):
    assert printed(DETACHED) == ["SAY HELLO"]


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_the_official_sdk(printed):
    assert printed(OFFICIAL) == ["SAY HELLO"]
