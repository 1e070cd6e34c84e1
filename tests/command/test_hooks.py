"""Hooks' outputs that only print mode honours, where our requests cannot be quite the same."""

import json

import pytest
from support.marks import posix
from support.steps import agent, bash, hooks

from claude_tmux.testing import Pause, Reply, ToolUse

pytestmark = posix

ID = "11111111-1111-4111-8111-111111111111"
SETTINGS = ".claude/settings.json"


def deciding(decision):
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision}
    settings = hooks(PreToolUse=f"cat >asked; echo '{json.dumps({'hookSpecificOutput': output})}'")
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    return settings


def rewaking(event, command):
    hook = {"type": "command", "command": command, "asyncRewake": True}
    return {"hooks": {event: [{"hooks": [hook]}]}}


@pytest.mark.parametrize("first", ["claude_p", "claude_tmux"])
def test_a_deferred_call_is_made_again_on_resume(request, api, home, claude_tmux, first):
    home.write(SETTINGS, deciding("defer"))
    api.script(Reply("Let me.", bash("touch made")))
    flags = ("--output-format", "json")
    call = request.getfixturevalue(first)("go", "--session-id", ID, *flags).result
    call = call["deferred_tool_use"]

    api.script("Done.")
    again = claude_tmux("--resume", ID, *flags).result["deferred_tool_use"]
    assert (again["id"].startswith(call["id"]), again["input"]) == (True, call["input"])
    assert (api.requests, (home.project / "made").exists()) == ([], False)

    home.write(SETTINGS, deciding("allow"))
    result = claude_tmux("--resume", ID, *flags).result
    assert (result["result"], result["num_turns"]) == ("Done.", 1)
    asked = json.loads((home.project / "asked").read_text())["tool_use_id"]
    [[outcome]] = [request.tool_results for request in api.requests]
    assert (outcome["tool_use_id"], outcome["is_error"]) == (asked, False)

    (home.project / "made").unlink()
    assert "No deferred tool" in claude_tmux("--resume", ID).stderr
    assert claude_tmux("more", "--resume", ID).stdout == "OK\n"
    assert not (home.project / "made").exists()


def test_a_subagents_deferred_call_does_not_run(api, home, claude_tmux):
    home.write(SETTINGS, deciding("defer"))
    api.script(agent("look"), bash("touch made"))
    assert claude_tmux("go", "--allowedTools=Bash").code == 0
    assert not (home.project / "made").exists()


def test_a_hook_that_rewakes_gets_its_corrected_answer(api, home, claude_p, claude_tmux):
    once = "test -e once || { touch once; sleep 1; echo marker-fix >&2; exit 2; }"
    home.write(SETTINGS, rewaking("Stop", once))
    seen = []
    for command in (claude_p, claude_tmux):
        api.script("Wrong.", "Right.")
        [result] = command("go", "--output-format", "json").messages
        seen.append((result["result"], result["num_turns"], result["usage"]["input_tokens"]))
        assert "marker-fix" in json.dumps(api.requests[1].body)
        (home.project / "once").unlink()
    assert seen == [("Right.", 2, 200)] * 2


def test_a_hook_that_rewakes_can_block_a_tool(api, home, claude_p, claude_tmux):
    home.write(SETTINGS, rewaking("PreToolUse", "sleep 0.3; echo marker-no >&2; exit 2"))
    for command in (claude_p, claude_tmux):
        api.script(bash("touch made"))
        assert command("go", "--allowedTools=Bash").stdout == "OK\n"
        assert "marker-no" in str(api.requests[1].tool_results)
        assert not (home.project / "made").exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["skill", "settings"])
def test_a_hook_that_comes_in_mid_run_can_still_defer(api, home, claude_tmux, source):
    """Until there may be one, the relay does not ask us about a call that is allowed."""
    output = {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
    defined = hooks(PreToolUse={"hookSpecificOutput": output})

    def add_it(request):
        home.write(".claude/settings.json", defined)
        return Reply(Pause(3), bash("touch ran"))  # in which Claude Code reads the file again

    home.write(".claude/settings.json", {})
    front = f"name: guard\ndescription: Guards\nhooks: {json.dumps(defined['hooks'])}"
    home.write(".claude/skills/guard/SKILL.md", f"---\n{front}\n---\nGo on.")
    by_skill = ToolUse("Skill", {"skill": "guard"}), bash("touch ran")
    api.script(*by_skill if source == "skill" else [add_it])
    result = claude_tmux("go", "--allowedTools=Bash,Skill", "-o", "json").result
    assert (result["stop_reason"], (home.project / "ran").exists()) == ("tool_deferred", False)
