"""The adapters through which Zed and JetBrains' editors run Claude Code."""

import json
import subprocess
import threading

import pytest
from editor import Editor
from support import mcp_server
from support.steps import bash, write

from claude_tmux.testing import Command, Pause, Reply, ToolUse

CURRENT, FORMER = "claude-agent-acp", "claude-code-acp"


@pytest.fixture(params=[CURRENT, FORMER])
def adapter(request):
    return request.param


@pytest.fixture
def editor(home, installed, executable, adapter):
    command = Command(home, installed / "node_modules/.bin" / adapter)
    env = {"CLAUDE_CODE_EXECUTABLE": executable}
    with command.start(env=env, stdin=subprocess.PIPE, stderr=None) as process:
        editor = Editor(process)
        yield editor
        editor.close()


def test_a_conversation(api, home, editor):
    opened = editor.open(home.project)
    assert {"default", "acceptEdits", "plan"} <= {
        mode["id"] for mode in opened["modes"]["availableModes"]
    }
    api.default = lambda request: f"<{request.prompt[:20]}>"
    assert [editor.prompt("one"), editor.prompt("two")] == ["end_turn"] * 2
    assert editor.text == "<one><two>"


def test_an_mcp_server_and_a_permission(api, home, editor):
    server = mcp_server.config()["mcpServers"]["lab"]
    editor.open(home.project, [{"name": "lab", "env": [], **server}])
    editor.set("mode", modeId="default")
    api.script(
        ToolUse("ToolSearch", {"query": "select:mcp__lab__echo"}),
        ToolUse("mcp__lab__echo", {"text": "marker-echo"}),
        bash("touch denied"),
    )
    turn = editor.begin("go")
    editor.answer(editor.question(), "allow_once")
    editor.answer(editor.question(), "reject_once")
    turn.exception(20)
    assert "marker-echo" in json.dumps(api.requests[2].tool_results)
    assert not (home.project / "denied").exists()


def test_cancel(api, home, editor):
    editor.open(home.project)
    api.script(Reply("Thinking.", Pause(never := threading.Event())), "Back.")
    turn = editor.begin("go")
    api.wait_for_requests()
    editor.cancel()
    assert turn.result(20)["stopReason"] == "cancelled"
    never.set()
    assert editor.prompt("again") == "end_turn"
    assert editor.text.endswith("Back.")


def test_a_change_of_mode(api, home, editor):
    editor.open(home.project)
    editor.prompt("one")
    editor.set("mode", modeId="acceptEdits")
    api.script(write(str(home.project / "a.txt")))
    assert editor.prompt("two") == "end_turn"
    assert (home.project / "a.txt").exists()


def test_a_change_of_mode_during_a_turn(api, home, editor):
    editor.open(home.project)
    changed = threading.Event()
    api.script(Reply(Pause(changed), write(str(home.project / "a.txt"))))
    turn = editor.begin("go")
    api.wait_for_requests()
    editor.set("mode", modeId="acceptEdits")
    changed.set()
    assert turn.result(20)["stopReason"] == "end_turn"
    assert (home.project / "a.txt").exists()


@pytest.mark.parametrize("adapter", [CURRENT])
def test_a_change_of_model_and_effort(api, home, editor):
    options = {option["id"]: option for option in editor.open(home.project)["configOptions"]}
    assert "sonnet" in [choice["value"] for choice in options["model"]["options"]]
    editor.prompt("one")
    editor.set("config_option", configId="model", value="sonnet")
    editor.set("config_option", configId="effort", value="low")
    api.script()
    editor.prompt("two")
    [request] = [each for each in api.requests if each.prompt == "two"]
    assert "sonnet" in request.body["model"]
    assert '"effort": "low"' in json.dumps(request.body)
    assert "one" in json.dumps(request.body["messages"])
