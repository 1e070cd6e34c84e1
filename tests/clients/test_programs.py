"""The official SDKs, and two tools that are built on them."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support import mcp_server
from support.steps import structured

from claude_tmux.testing import Command, ToolUse

HERE = Path(__file__).parent


@pytest.fixture
def node(home, installed, executable):
    """Runs one of the programs here, from where it finds the packages."""

    def run(name, *args):
        (home.root / "node_modules").symlink_to(installed / "node_modules")
        done = Command(home, "node", shutil.copy(HERE / name, home.root))(executable, *args)
        assert done.code == 0, done.stderr
        assert "claude-tmux" not in done.stderr
        return json.loads(done.stdout)

    return run


def test_the_typescript_sdk(api, node):
    api.script(
        ToolUse("ToolSearch", {"query": "select:mcp__lab__echo"}),
        ToolUse("mcp__lab__echo", {"text": "marker-echo"}),
        "One.",
        "Two.",
    )
    assert node("session.mjs", json.dumps(mcp_server.config())) == {
        "hasModels": True,
        "hasAgent": True,
        "style": "Explanatory",
        "key": ["ANTHROPIC_API_KEY"] * 2,
        "tokens": 100,
        "window": 1_000_000,
        "results": ["One.", "Two."],
        "added": ["second"],
    }
    assert "echo: marker-echo" in json.dumps(api.requests[2].tool_results)
    assert "haiku" in api.requests[-1].body["model"]


def test_the_python_sdk(api, home, installed, executable):
    api.script(ToolUse("mcp__own__add", {"a": 2, "b": 3}), "Five.", "Once.")
    env = {"PYTHONPATH": str(installed / "python")}
    done = Command(home, sys.executable, HERE / "job.py")(executable, env=env)
    assert done.code == 0, done.stderr
    assert json.loads(done.stdout) == ["hook mcp__own__add", "ask mcp__own__add", "Five.", "Once."]
    assert "sum 5" in json.dumps(api.requests[1].tool_results)


def test_the_ai_sdk(api, node):
    api.script("Whole.", "In pieces.", structured(a=1))
    expected = {"text": "Whole.", "tokens": 100, "streamed": "In pieces.", "output": {"a": 1}}
    assert node("provider.mjs") == expected


def test_promptfoo(api, home, installed, executable):
    """It works in a temporary folder of its own."""
    api.default = lambda request: f"Answer to {request.prompt}"
    provider = {
        "id": "anthropic:claude-agent-sdk",
        "config": {"path_to_claude_code_executable": executable},
    }
    tests = [
        {"vars": {"n": n}, "assert": [{"type": "equals", "value": f"Answer to number {n}"}]}
        for n in (1, 2)
    ]
    home.write("eval.json", {"prompts": ["number {{n}}"], "providers": [provider], "tests": tests})
    (home.project / "node_modules").symlink_to(installed / "node_modules")
    env = {
        "CLAUDE_TMUX_TRUST": "1",
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    promptfoo = Command(home, installed / "node_modules/.bin/promptfoo")
    done = promptfoo("eval", "--config=eval.json", "--output=out.json", "--no-cache", env=env)
    assert done.code == 0, done.stdout + done.stderr
    stats = json.loads((home.project / "out.json").read_text())["results"]["stats"]
    assert (stats["successes"], stats["failures"], stats["errors"]) == (2, 0, 0)
