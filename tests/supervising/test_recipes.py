"""docs/recipes.md, run as it stands."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.marks import posix
from support.steps import write

from claude_tmux.testing import Command, Reply

pytestmark = posix
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
NIGHT, MORNING, LOOP, FAN_OUT, DECIDE, ASK = re.findall(r"(?s)```sh\n(.*?)```", PAGE)


@pytest.fixture
def sh(home, cold):
    return Command(home, "/bin/sh", "-c")


def test_a_nightly_job(api, home, sh):
    api.script(write("CHANGELOG.md"), "Updated.")
    assert sh(NIGHT).stdout == "nightly\n"
    morning = sh(MORNING)
    assert (morning.code, morning.stdout[:8]) == (0, "> Update")
    assert morning.stdout.endswith("Updated.\n")
    assert (home.project / "CHANGELOG.md").exists()


@needs_jq
@pytest.mark.parametrize(("tokens", "code"), [(10, 0), (100_000, 1)], ids=["green", "spent"])
def test_fixing_until_green(api, home, sh, tokens, code):
    home.write("check", "#!/bin/sh\nls first second").chmod(0o755)
    steps = (write("first"), "Try it.", write("second"), "Try again.")
    api.script(*(Reply(step, output_tokens=tokens) for step in steps))
    assert sh(LOOP).code == code
    assert "Try it." in str(api.requests[2].body["messages"])
    assert len(api.requests) == 4 - code


def test_a_fan_out(api, home, sh):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["commit", "-qm", "x", "--allow-empty"]):
        subprocess.run([*git, *words], cwd=home.project, env=home.env, check=True)
    api.default = lambda request: "Typed." if request.tool_results else write("types.py")
    assert sh(FAN_OUT).stdout == "parser\nlexer\n"
    for part in ("parser", "lexer"):
        assert (home.project / f"{part}.md").read_text() == "Typed.\n"
        assert (home.project / ".claude/worktrees" / part / "types.py").exists()


@needs_jq
def test_answering_from_a_script(api, home, sh):
    home.write("decide", DECIDE)
    api.script(write("parser.py"), write("parser.md"), "Documented.")
    assert sh(ASK).stdout == "Documented.\n"
    assert sorted(file.name for file in home.project.iterdir()) == ["decide", "parser.md"]
