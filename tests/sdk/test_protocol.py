"""The lines of `--input-format stream-json`, where no SDK would send or show them."""

import json
import os
import shutil
import threading
from pathlib import Path

import claude_agent_sdk
import pytest
from support.marks import posix
from support.steps import bash, write
from support.streaming import STREAMS, control, lines, read_until, responses, results, start, user

from claude_tmux.testing import Command, Pause, Reply, ToolUse, finish


def test_a_request_is_answered_though_the_input_has_ended(either):
    finished = either(*STREAMS, stdin=lines(control("mcp_status"), control("levitate")))
    answers = responses(finished)
    assert answers["mcp_status"]["response"] == {"mcpServers": []}
    assert answers["levitate"]["subtype"] == "error" and "levitate" in answers["levitate"]["error"]
    assert finished.code == 0


def test_a_change_holds_for_the_prompt_that_follows_it(either, api):
    either(*STREAMS, stdin=lines(control("set_model", model="haiku"), user("go")))
    assert "haiku" in api.requests[-1].body["model"]


def test_a_replay_keeps_the_prompts_id(either):
    sent = user("go", uuid="0b5e0f5e-1111-4111-a111-111111111111")
    finished = either(*STREAMS, "--replay-user-messages", stdin=lines(sent))
    (replay,) = [message for message in finished.messages if message.get("isReplay")]
    assert (replay["uuid"], replay["message"]) == (sent["uuid"], sent["message"])


def test_a_malformed_line_is_fatal(either):
    process = start(either, user("go"))
    assert read_until(process, "result")["result"] == "OK"
    finished = finish(process, lines("{nope"))
    assert finished.code == 1 and "Error parsing streaming input line" in finished.stderr


def test_a_question_with_nobody_left_to_answer_is_denied(either, api, home):
    api.script(write("a"))
    finished = either(*STREAMS, "--permission-prompt-tool=stdio", stdin=lines(user("go")))
    assert len(finished.result["permission_denials"]) == 1
    assert not (home.project / "a").exists()


@pytest.mark.parametrize("bad", ["{nope", "[]", '{"type": "user"}'])
def test_a_bad_line_loses_no_turn_before_it(claude_tmux, api, bad):
    api.script("one", "two")
    finished = claude_tmux(*STREAMS, stdin=lines(user("1"), "", user("2"), bad, user("3")))
    assert [result["result"] for result in results(finished)] == ["one", "two"]
    assert finished.code == 1 and finished.stderr.startswith("Error")


def test_a_guard_with_nobody_left_to_run_it_denies(claude_tmux, api, home):
    api.script(write("a"))
    hooks = {"PreToolUse": [{"hookCallbackIds": ["guard"]}]}
    stdin = lines(control("initialize", hooks=hooks), user("go"))
    assert claude_tmux(*STREAMS, "--allowedTools=Write", stdin=stdin).code == 0
    assert not (home.project / "a").exists()


def test_an_interrupt_stops_the_prompt_before_it_and_no_other(claude_tmux, api):
    api.default = lambda request: "fine" if request.prompt == "2" else Reply(Pause(600))
    stdin = lines(control("set_model", model="haiku"), user("1"), control("interrupt"), user("2"))
    assert [r["is_error"] for r in results(claude_tmux(*STREAMS, stdin=stdin))] == [True, False]


def test_during_a_turn_the_model_waits_and_a_mode_that_no_key_reaches_is_refused(claude_tmux, api):
    api.script(write("a"))
    process = start(claude_tmux, user("1"), flags=["--permission-prompt-tool=stdio"])
    read_until(process, "control_request")
    changes = control("set_model", model="haiku"), control("set_permission_mode", mode="dontAsk")
    finished = finish(process, lines(*changes, user("2")))

    assert "takes a restart" in responses(finished)["set_permission_mode"]["error"]
    assert ["haiku" in request.body["model"] for request in api.requests] == [False, False, True]
    assert [result["result_index"] for result in results(finished)] == [0, 1]


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--no-session-persistence", "not being saved"),
        pytest.param("--allowedTools=Bash", "background tasks", marks=posix),
    ],
)
def test_no_restart_that_would_lose_something(claude_tmux, api, flag, reason):
    api.script(*[bash("sleep 600", run_in_background=True)] * ("Bash" in flag))
    process = start(claude_tmux, user("go"), flags=[flag])
    read_until(process, "result")
    finished = finish(process, lines(control("set_model", model="haiku"), control("end_session")))
    assert reason in responses(finished)["set_model"]["error"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [({"toolAliases": {"a": "b"}}, "toolAliases"), ({"hooks": {"Stop": [{}]}}, "hookCallbackIds")],
)
def test_no_prompt_runs_after_a_refused_initialize(claude_tmux, api, fields, named):
    finished = claude_tmux(*STREAMS, stdin=lines(control("initialize", **fields), user("go")))
    assert named in responses(finished)["initialize"]["error"] and named in finished.stderr
    assert (finished.code, api.requests) == (2, [])


@posix
@pytest.mark.parametrize("when", ["with the first", "while the tool runs"])
def test_a_message_steers_a_turn_that_uses_a_tool(either, api, home, when):
    os.mkfifo(gate := home.project / "gate")
    api.script(bash("cat gate; sleep 0.3"), "Steered.")
    process = start(either, user("go"), flags=["--allowedTools=Bash"])
    if when == "with the first":
        process.stdin.write(lines(user("marker-steer")))
    with gate.open("w"):
        if when != "with the first":
            process.stdin.write(lines(user("marker-steer")))
    finished = finish(process, b"")
    assert [result["result"] for result in results(finished)] == ["Steered."]
    assert ["marker-steer" in str(request.body) for request in api.requests] == [False, True]
    assert finished.result["num_turns"] == 2


@posix
def test_a_steering_message_outlives_an_interrupt(either, api, home):
    os.mkfifo(gate := home.project / "gate")
    api.script(bash("cat gate"), "Next.")
    process = start(either, user("go"), flags=["--allowedTools=Bash"])
    with gate.open("w"):
        process.stdin.write(lines(user("marker-steer"), control("interrupt")))
        assert read_until(process, "result")["is_error"]
        assert read_until(process, "result")["result"] == "Next."
    assert "marker-steer" in str(api.requests[-1].body)
    assert results(finish(process, b"")) == []


def test_the_budget_outlives_a_restart(either, api):
    process = start(either, flags=["--max-budget-usd=0.001"])
    subtypes = []
    for mode in ("acceptEdits", "default", "acceptEdits"):
        process.stdin.write(lines(control("set_permission_mode", mode=mode), user("go")))
        subtypes.append(read_until(process, "result")["subtype"])
    finish(process, b"")
    assert (subtypes[:2], len(api.requests)) == (["success", "error_max_budget_usd"], 2)


def test_a_resumed_conversations_tokens_outlive_an_initialize(either, claude_p):
    claude_p("earlier")
    hooks = {"Notification": [{"hookCallbackIds": ["x"]}]}
    process = start(either, control("initialize", hooks=hooks), user("go"), flags=["--continue"])
    [usage] = read_until(process, "result")["modelUsage"].values()
    finish(process, b"")
    assert usage["inputTokens"] == 200


@posix
def test_a_last_prompt_during_a_notifications_turn(either, api):
    go_on = threading.Event()
    api.script(
        bash("sleep 1", run_in_background=True), "One.", Reply(Pause(go_on), "Two."), "Three."
    )
    process = start(either, user("go"), flags=["--allowedTools=Bash"])
    api.wait_for_requests(3)
    process.stdin.write(lines(user("last")))
    process.stdin.close()
    process.stdin = None
    threading.Timer(0.3, go_on.set).start()
    told = [(r["result"], "origin" in r) for r in results(finish(process))]
    assert told == [("One.", False), ("Two.", True), ("Three.", False)]


@posix
def test_a_prompt_while_a_task_runs_in_the_background(either, api):
    api.script(bash("sleep 600", run_in_background=True), "One.", "Two.")
    process = start(either, user("go"), flags=["--allowedTools=Bash"])
    read_until(process, "result")
    process.stdin.write(lines(user("marker-next")))
    assert read_until(process, "result")["result"] == "Two."
    assert api.requests[-1].prompt == "marker-next"
    process.terminate()
    finish(process)


@posix
def test_a_hook_that_rewakes_an_idle_conversation(either, api, home):
    once = "test -e once || { touch once; sleep 1; echo marker-fix >&2; exit 2; }"
    hook = {"type": "command", "command": once, "asyncRewake": True}
    settings = json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    api.script("Wrong.", "Right.")
    process = start(either, user("go"), flags=["--settings", settings])
    assert [read_until(process, "result")["result"] for _ in range(2)] == ["Wrong.", "Right."]
    assert finish(process, b"").code == 0


@pytest.mark.anyio
@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
async def test_a_program_for_the_official_sdk_can_be_watched(api, claude_tmux, our_path):
    notices = []
    options = claude_agent_sdk.ClaudeAgentOptions(
        cli_path=our_path, env={"CLAUDE_TMUX_WATCH": "1"}, stderr=notices.append
    )
    async with claude_agent_sdk.ClaudeSDKClient(options) as client:
        for prompt in ("first prompt", "second prompt"):
            await client.query(prompt)
            assert [message async for message in client.receive_response()][-1].result == "OK"
        assert "second prompt" in claude_tmux("--list").stdout
    assert len(notices) == 1 and "watch this run" in notices[0]


NODE_MODULES = os.environ.get("CLAUDE_TMUX_TEST_NODE_MODULES")


@pytest.mark.skipif(not NODE_MODULES, reason="CLAUDE_TMUX_TEST_NODE_MODULES is not set")
def test_the_typescript_sdk(api, home, claude_path, our_path):
    def outcome(executable):
        api.script(write("a"), ToolUse("mcp__own__greet"), "done")
        finished = Command(home, "node", program, sdk, executable)()
        assert finished.code == 0, finished.stderr
        return json.loads(finished.stdout), api.requests[2].tool_results[0]["content"]

    program = Path(__file__).with_name("program.mjs")
    sdk = Path(NODE_MODULES, "@anthropic-ai", "claude-agent-sdk", "sdk.mjs").as_uri()
    seen = ["hook Write", "ask Write", "hook mcp__own__greet", "ask mcp__own__greet", "done"]
    assert outcome(our_path) == outcome(claude_path) == (seen, [{"type": "text", "text": "hello"}])
