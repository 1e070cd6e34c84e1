"""Managed settings keep some events from our plugin. The parity suite has what works as usual."""

import json
import os
import signal

import pytest
from support.mounts import under_policy
from support.steps import bash, write
from support.streaming import Session, user

from claude_tmux.testing import Pause, Reply, ToolUse, finish


@pytest.fixture(autouse=True)
def managed(home, claude_tmux):
    claude_tmux.argv = (*under_policy(home, {"env": {"MANAGED": "1"}}), *claude_tmux.argv)


def test_what_needs_those_events_is_refused(api, claude_tmux):
    done = claude_tmux("go", "--include-hook-events")
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "managed settings" in done.stderr


def test_ordinary_hooks_serve_callbacks(api, home, claude_tmux):
    home.write("~/.claude/settings.json", {"permissions": {"defaultMode": "manual"}})
    api.script(write("a"), write("b"), "Done.")
    guard = {"PreToolUse": [{"matcher": "Write", "hookCallbackIds": ["guard"]}]}
    with Session(claude_tmux, "--permission-prompt-tool=stdio") as session:
        session.ask("initialize", hooks=guard)
        session.send(user("go"))
        session.answer(session.until("control_request"), decision="block", reason="not a")
        session.answer(session.until("control_request"))
        asked = session.until("control_request")
        assert asked["request"]["subtype"] == "can_use_tool"
        session.answer(asked, behavior="allow")
        assert session.until("result")["result"] == "Done."
    assert [file.name for file in home.project.iterdir()] == ["b"]


@pytest.mark.parametrize("last", [Pause(600), bash("sleep 600")], ids=["stream", "tool"])
def test_a_turn_that_is_cut_off_is_no_success(api, claude_tmux, last):
    api.script(Reply("partial", last))
    flags = ("--allowedTools=Bash", "--include-partial-messages", "-o", "stream-json")
    process = claude_tmux.start("go", *flags, bufsize=0)
    mark = b'"text":"partial"' if isinstance(last, Pause) else b"message_stop"
    assert any(mark in line for line in process.stdout)
    os.kill(json.loads(claude_tmux("--list", "-o", "json").stdout)[0]["pid"], signal.SIGTERM)
    done = finish(process)
    assert (done.code, [m["is_error"] for m in done.messages if m["type"] == "result"]) == (
        1,
        [True],
    )


@pytest.mark.parametrize("mode", ["default", "plan"])
def test_nothing_waits_for_a_person(api, claude_tmux, mode):
    choices = [{"label": label, "description": label} for label in "AB"]
    question = {"question": "Which?", "header": "One", "options": choices, "multiSelect": False}
    api.script(
        ToolUse("AskUserQuestion", {"questions": [question]}),
        ToolUse("ExitPlanMode"),
        ToolUse("Write", {"file_path": "a.txt", "content": ""}),
    )
    assert claude_tmux("go", "--permission-mode", mode).stdout == "OK\n"
    assert all(request.tool_results[0]["is_error"] for request in api.requests[1:])


def test_deltas(api, claude_tmux):
    api.script(Reply("word " * 50, bash("echo hi")), "Done.")
    messages = claude_tmux("go", "-o", "stream-json", "--include-partial-messages").messages
    deltas = [m["event"].get("delta", {}) for m in messages if m["type"] == "stream_event"]
    assert "".join(delta.get("text", "") for delta in deltas) == "word " * 50 + "Done."


def test_doctor_says_so(claude_tmux):
    assert "under managed policy" in claude_tmux("--doctor").stdout


def test_a_prompt_that_does_not_fit_is_not_answered_in_part(claude_tmux):
    done = claude_tmux(stdin="too long\n" * 400_000)
    assert (done.code, done.stdout) == (1, "Prompt is too long\n")


def test_a_warm_conversation(api, claude_tmux):
    script = '"$@" one --warm >&2 && "$@" two --warm -c --trace; "$@" --stop all'
    *prefix, python, _, module = claude_tmux.argv  # one namespace for all, and so one daemon
    claude_tmux.argv = (*prefix, "sh", "-c", script, "sh", python, "-m", module)
    done = claude_tmux()
    assert done.stdout == "OK\n"
    assert "hit: live" in done.stderr
