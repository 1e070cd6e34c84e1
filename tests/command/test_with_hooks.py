"""The fallback where plugins are off but hooks run. The parity suite has its scenarios too."""

import json
import subprocess

import pytest
from support import mcp_server
from support.marks import posix, slow
from support.mounts import under_policy
from support.polling import until
from support.steps import bash, colour_question, hooks, structured, write
from support.streaming import Session

import claude_tmux as library
from claude_tmux.claude import hook
from claude_tmux.own_programs import python_command
from claude_tmux.testing import Pause, Reply, ToolUse


@pytest.fixture(autouse=True)
def plugins_off(home):
    home.switch_plugins_off()


def starts(done):
    return 1 + done.stderr.count("starting again")


def test_the_main_job(api, home, claude_tmux):
    api.script(write("a.txt"), "Done.")
    done = claude_tmux(
        'naïve "go" %PATH%', "--permission-mode=acceptEdits", "--max-turns=2", "--trace"
    )
    assert "on the transcript with hooks" in done.stderr
    assert (done.code, done.stdout, api.requests[0].prompt) == (0, "Done.\n", 'naïve "go" %PATH%')
    assert (home.project / "a.txt").exists()


@posix
def test_a_failure_to_load_is_remembered_until_its_cause_changes(home, claude_tmux):
    first, second = claude_tmux("go", "--trace"), claude_tmux("go", "--trace")
    assert (starts(first), starts(second)) == (2, 1)
    refused = claude_tmux("go", "--no-session-persistence")
    assert "cannot load under Anthropic's remote switch for plugins" in refused.stderr
    home.switch_plugins_off(False)
    assert "ready, on the relay" in claude_tmux("go", "--trace").stderr


@posix
def test_a_policy_against_hooks_is_not_got_around(api, home, claude_tmux):
    claude_tmux.argv = (*under_policy(home, {"allowManagedHooksOnly": True}), *claude_tmux.argv)
    done = claude_tmux("go", "--max-turns=1")
    assert (done.code, "allowManagedHooksOnly rules out" in done.stderr) == (2, True)
    assert api.requests == []


@posix
@slow
def test_a_slow_hook_defers_a_call_that_the_relay_can_resume(api, home, claude_tmux):
    verdict = {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
    home.write("verdict", {"hookSpecificOutput": verdict})
    home.write(".claude/settings.json", hooks(PreToolUse="sleep 1.5; cat verdict"))
    api.script(bash("touch ran"))
    result = claude_tmux("go", "--allowedTools=Bash", "-o", "json").result
    assert (result["stop_reason"], len(api.requests)) == ("tool_deferred", 1)
    assert not (home.project / "ran").exists()

    home.write("verdict", "")
    home.switch_plugins_off(False)
    assert claude_tmux("--continue", "--allowedTools=Bash").code == 0
    assert (home.project / "ran").exists()


@posix
@slow
def test_a_slow_hook_of_the_users_answers_before_we_deny(api, home, claude_tmux):
    output = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    home.write("verdict", {"hookSpecificOutput": output})
    home.write(
        ".claude/settings.json", hooks(PermissionRequest="grep -q yes && sleep 1.5 && cat verdict")
    )
    api.script(write("yes"), write("no"))
    result = claude_tmux("go", "--permission-mode=default", "-o", "json").result
    assert [(home.project / name).exists() for name in ("yes", "no")] == [True, False]
    assert "haven't granted it" in api.requests[2].tool_results[0]["content"]
    assert len(result["permission_denials"]) == 1


@posix
@slow
def test_each_turn_of_a_session_has_its_cost_and_clear_begins_afresh(api, claude_tmux):
    with Session(claude_tmux) as session:
        first = session.turn("a secret")
        assert 0 < first["total_cost_usd"] < session.turn("more")["total_cost_usd"]
        assert session.turn("/clear")["session_id"] != first["session_id"]
        assert session.turn("anew")["result"] == "OK"
    assert "a secret" not in json.dumps(api.requests[-1].body)


@pytest.mark.parametrize("event", ["PermissionRequest", "PreToolUse", "PostToolBatch"])
def test_a_hook_that_cannot_reach_us_denies(home, event):
    command = python_command(hook.__name__, str(home.project), event)
    said = json.loads(subprocess.check_output(command, input=b"{}"))
    assert said.get("continue") is False or '"deny"' in json.dumps(said["hookSpecificOutput"])


@posix
@slow
def test_the_first_request_has_the_users_mcp_servers(api, home, claude_tmux):
    home.write(".mcp.json", mcp_server.config("0.2"))
    assert claude_tmux("go").code == 0
    assert "mcp__lab__echo" in json.dumps(api.requests[0].body)


@posix
@slow
def test_several_turns_and_an_interrupt(api, claude_tmux):
    api.script("One.", Reply(Pause(600)), "Three.")
    with Session(claude_tmux) as session:
        assert "models" in session.ask("initialize")
        assert session.turn("first")["result"] == "One."
        session.send({"type": "user", "message": {"role": "user", "content": "second"}})
        api.wait_for_requests(2)
        session.ask("interrupt")
        assert [m["is_error"] for m in session.seen if m["type"] == "result"] == [False, True]
        assert session.turn("third")["result"] == "Three."
    assert "One." in str(api.requests[2].body["messages"])


@posix
@slow
def test_callbacks_tools_and_a_schema(api, home):
    seen = []

    async def guard(call, tool_use_id, context):
        seen.append(call["tool_input"])
        verdict = {"permissionDecision": "deny", "permissionDecisionReason": "no shell"}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}

    async def decide(tool, arguments, context):
        assert context.tool_use_id.startswith("toolu_")
        if tool == "Write" and arguments["file_path"].endswith("b"):
            return library.PermissionResultDeny(message="not b")
        return library.PermissionResultAllow()

    @library.tool("double", "Doubles", {"n": int})
    async def double(arguments):
        return {"content": [{"type": "text", "text": str(2 * arguments["n"])}]}

    load = ToolUse("ToolSearch", {"query": "select:mcp__sums__double"})
    calls = bash("touch c"), write("a"), write("b"), load, ToolUse("mcp__sums__double", {"n": 21})
    api.script(*calls, structured(a=1))
    result = library.run(
        "go",
        env=home.env,
        cwd=home.project,
        can_use_tool=decide,
        hooks={"PreToolUse": [library.HookMatcher("Bash", [guard])]},
        mcp_servers={"sums": library.create_sdk_mcp_server("sums", tools=[double])},
        output_format={"type": "json_schema", "schema": {"type": "object"}},
    )
    assert (result.structured_output, seen) == ({"a": 1}, [{"command": "touch c"}])
    assert [denial["tool_name"] for denial in result.permission_denials] == ["Bash", "Write"]
    assert [file.name for file in home.project.iterdir()] == ["a"]
    assert "42" in str(api.requests[-1].tool_results)


@posix
@slow
def test_supervising(api, home, claude_tmux):
    def run():
        return library.find_run("job", env=home.env)

    api.script(write("a"), colour_question(), "One.", "Two.")
    assert claude_tmux("go", "--detach", "--ask", "--keep", "--name=job").code == 0
    until(lambda: run().question)
    assert claude_tmux("--answer", "job", "allow").code == 0
    until(lambda: (asked := run().question) and asked.choices)
    assert claude_tmux("--send", "job", "more").code == 0
    assert claude_tmux("--answer", "job", "Rust").code == 0
    result = claude_tmux("--wait", "job", "-o", "json").result
    assert (result["result"], result["permission_denials"]) == ("Two.", [])
    assert "Rust" in api.requests[2].tool_results[0]["content"]
    assert (run().state, (home.project / "a").exists()) == ("kept", True)
    run().stop()
