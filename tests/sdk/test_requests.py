"""What editors and SDKs ask of a session."""

import base64
import json
import signal
import threading

import pytest
from support import mcp_server
from support.marks import posix, quick
from support.steps import bash, hooks, write
from support.streaming import STREAMS, Session, control, lines, results, user

from claude_tmux.testing import Pause, Reply, ToolUse

pytestmark = [posix, pytest.mark.slow]

ID = "11111111-1111-4111-8111-111111111111"
ASKS = "--permission-prompt-tool=stdio"
PDF = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
    b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
)


def sent(api):
    return json.dumps(api.requests[-1].body)


def skill(home, name):
    front = f"description: marker-{name}\nargument-hint: <who>"
    home.write(f".claude/skills/{name}/SKILL.md", f"---\n{front}\n---\nbody-{name}")


def test_the_answer_to_initialize(home, claude_p, claude_tmux):
    skill(home, "greet")
    answers = []
    for command in (claude_p, claude_tmux):
        with Session(command, "--model=haiku", '--settings={"language": "Welsh"}') as session:
            about = session.ask("initialize", agents={"a": {"description": "d", "prompt": "p"}})
            about["commands"] = [each for each in about["commands"] if each["name"] == "greet"]
            about["agents"] = [each for each in about["agents"] if each["name"] != "claude"]
            fields = ("commands", "agents", "models", "account", "available_output_styles")
            answers.append(([about[field] for field in fields], session.ask("get_settings")))
    assert answers[1] == answers[0]
    assert answers[1][0][0][0]["argumentHint"] == "<who>"


def test_asking_print_mode_runs_nothing_twice(api, home, claude_tmux):
    hook = {"hooks": [{"type": "command", "command": "echo ran >> log"}]}
    with Session(
        claude_tmux, "--settings", json.dumps({"hooks": {"SessionStart": [hook]}})
    ) as session:
        assert session.ask("initialize")["models"]
    assert ((home.project / "log").read_text(), api.requests) == ("ran\n", [])


def test_initialize_brings_servers_settings_and_rules(claude_tmux, api):
    with Session(claude_tmux, "--await-initialize") as session:
        about = session.ask(
            "initialize",
            **mcp_server.config(),
            settings={"language": "Welsh"},
            disallowedTools=["Bash"],
            agentProgressSummaries=True,
        )
        session.turn("go")
    assert about["mcp_servers_applied"] and about["settings_applied"]
    assert "mcp__lab__echo" in sent(api) and "Welsh" in sent(api)
    assert "Bash" not in api.requests[-1].tools


def test_a_list_of_skills(either, api, home):
    skill(home, "listed")
    skill(home, "other")
    api.script(ToolUse("Skill", {"skill": "other"}), ToolUse("Skill", {"skill": "listed"}))
    with Session(either, "--allowedTools=Skill") as session:
        session.ask("initialize", skills=["listed"])
        session.turn("go")
    assert "Skill other is not in this session's skills allowlist" in sent(api)
    seen = [mark for name in ("listed", "other") for mark in (f"marker-{name}", f"body-{name}")]
    assert [mark in sent(api) for mark in seen] == [True, True, False, False]


@pytest.mark.parametrize("behavior", ["allow", "deny"])
def test_the_caller_stands_in_for_auto_modes_check(either, api, home, behavior):
    api.script(bash("touch ../a"))
    with Session(either, ASKS, "--permission-mode=auto") as session:
        session.ask("initialize", askWhenAutoModeCannotCheck=True)
        session.send(user("go"))
        question = session.until("control_request")
        assert question["request"]["auto_mode_unchecked"]
        session.answer(
            question, behavior=behavior, message="no", updatedInput=question["request"]["input"]
        )
        assert not session.until("result")["is_error"]
    assert (home.root / "a").exists() == (behavior == "allow")


CHANGES = quick(
    ("default", "acceptEdits", True),
    ("acceptEdits", "default", False),  # by way of plan mode and bypass mode
    ("bypassPermissions", "plan", False),
    others=[("dontAsk", "acceptEdits", True), ("plan", "bypassPermissions", True)],
)


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_the_mode_changes_during_a_turn(either, api, home, change):
    before, after, may_write = change
    home.env["IS_SANDBOX"] = "1"  # or bypass mode is refused to root
    api.script(Reply(Pause(asked := threading.Event()), write("a")))
    flags = (f"--permission-mode={before}", "--allow-dangerously-skip-permissions", ASKS)
    with Session(either, *flags) as session:
        session.send(user("go"))
        api.wait_for_requests()
        assert session.ask("set_permission_mode", mode=after) == {"mode": after}
        asked.set()
        if not may_write:
            session.answer(session.until("control_request"), behavior="deny", message="no")
        session.until("result")
    assert (home.project / "a").exists() == may_write
    assert [m["permissionMode"] for m in session.seen if m.get("subtype") == "status"] == [after]


def test_no_call_is_judged_under_a_mode_on_the_way(claude_tmux, api, home):
    """The change is asked for while a dialog is open, in which Shift+Tab would be a yes."""
    home.env["IS_SANDBOX"] = "1"
    calls = [bash(f"touch {number}") for number in range(3)]
    api.script(Reply(bash("curl localhost:1"), *calls))
    flags = ("--permission-mode=acceptEdits", "--allow-dangerously-skip-permissions", ASKS)
    with Session(claude_tmux, *flags) as session:
        session.send(user("go"))
        question = session.until("control_request")
        session.ask("set_permission_mode", mode="default")
        session.answer(question, behavior="deny", message="no")
        for _ in calls:
            session.answer(session.until("control_request"), behavior="deny", message="no")
        assert len(session.until("result")["permission_denials"]) == 4
    assert list(home.project.iterdir()) == []


def test_a_call_that_is_still_in_its_hooks_is_judged_under_the_new_mode(either, api, home):
    api.script(write("a"))
    with Session(either, "--permission-mode=acceptEdits") as session:
        session.ask("initialize", hooks={"PreToolUse": [{"hookCallbackIds": ["hook"]}]})
        session.send(user("go"))
        hook = session.until("control_request")
        session.ask("set_permission_mode", mode="default")
        session.answer(hook)
        assert session.until("result")["permission_denials"]
    assert not (home.project / "a").exists()


def test_settings_thinking_and_servers_change_between_turns(either, api):
    with Session(either, "--effort=high", "--model=sonnet") as session:
        session.turn("one")
        session.ask(
            "apply_flag_settings",
            settings={"effortLevel": "low", "permissions": {"deny": ["Bash"]}},
        )
        assert session.ask("get_settings")["applied"]["effort"] == "low"
        added = session.ask("mcp_set_servers", servers=mcp_server.config()["mcpServers"])
        assert (added["added"], added["errors"]) == (["lab"], {})
        api.script(bash("echo hi"))
        session.turn("two")
        assert '"effort": "low"' in sent(api) and "mcp__lab__echo" in sent(api)
        assert api.requests[-1].tool_results[0]["is_error"]
        assert session.ask("mcp_set_servers", servers={})["removed"] == ["lab"]
        assert session.ask("mcp_status") == {"mcpServers": []}


def test_a_budget_for_thinking(either, api):
    with Session(either, "--model=claude-sonnet-4-5") as session:
        session.ask("set_max_thinking_tokens", max_thinking_tokens=2000)
        session.turn("one")
    assert api.requests[-1].body["thinking"]["budget_tokens"] == 2000


def test_a_rule_cannot_wait_for_the_end_of_the_turn(claude_tmux, api):
    api.script(Reply(Pause(asked := threading.Event()), "OK"))
    with Session(claude_tmux) as session:
        session.send(user("go"))
        api.wait_for_requests()
        refusal = session.ask("apply_flag_settings", settings={"permissions": {"deny": ["Bash"]}})
        asked.set()
    assert "ask again after the turn" in refusal["error"]


def test_an_interrupt_can_cancel_what_waits(either, api):
    api.default = Reply(Pause(600))
    with Session(either) as session:
        session.send(user("one"))
        api.wait_for_requests()
        session.send(user("two", uuid=ID))
        assert session.ask("interrupt", cancel_queued=True)["cancelled"] == [ID]
    assert len(api.requests) == 1


def test_an_interrupt_cancels_nothing_that_follows_it(claude_tmux, api):
    api.default = lambda request: "fine" if request.prompt == "3" else Reply(Pause(600))
    stdin = lines(user("1"), user("2"), control("interrupt", cancel_queued=True), user("3"))
    assert [r.get("result") for r in results(claude_tmux(*STREAMS, stdin=stdin))] == [None, "fine"]


def test_a_pdf(either, api):
    data = base64.b64encode(PDF).decode()
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    with Session(either) as session:
        pdf = {"type": "document", "source": source}
        assert session.turn([pdf, pdf, {"type": "text", "text": "marker-read"}])["num_turns"] == 1
    assert (len(api.requests), sent(api).count(data), sent(api).count("marker-read")) == (1, 2, 1)
    assert [message["type"] for message in session.seen] == ["system", "assistant", "result"]


def test_the_pdf_of_a_blocked_prompt_is_never_sent(claude_tmux, api, home):
    home.write(".claude/hooks.json", hooks(UserPromptSubmit="! grep -q marker-blocked || exit 2"))
    source = {
        "type": "base64",
        "media_type": "application/pdf",
        "data": base64.b64encode(PDF).decode(),
    }
    with Session(claude_tmux, "--settings=.claude/hooks.json") as session:
        session.turn(
            [{"type": "document", "source": source}, {"type": "text", "text": "marker-blocked"}]
        )
        session.turn("go")
    assert len(api.requests) == 1 and source["data"] not in sent(api)


def three_turns(command):
    """The uuids of each prompt and its reply."""
    with Session(command, f"--session-id={ID}", "--replay-user-messages") as session:
        for prompt in ("marker-1", "marker-2", "marker-3"):
            session.turn(prompt)
    return [m["uuid"] for m in session.seen if m["type"] in ("user", "assistant")]


@pytest.mark.parametrize("fork", quick(False, others=[True]))
def test_resuming_at_an_earlier_turn(either, api, fork):
    uuids = three_turns(either)
    flags = (f"--resume={ID}", f"--resume-session-at={uuids[3]}", *["--fork-session"] * fork)
    wrong = either("go", *flags, f"--resume-drops-turn={uuids[2]}")
    assert wrong.code == 1 and "Resume rejected by --resume-drops-turn" in wrong.stderr
    assert either("marker-4", *flags, f"--resume-drops-turn={uuids[4]}").code == 0
    assert either("go", "--continue").code == 0
    assert [n for n in range(1, 5) if f"marker-{n}" in sent(api)] == [1, 2, 4]
    unknown = either("go", f"--resume={ID}", f"--resume-session-at={ID}")
    assert unknown.code == 1 and f"No message found with message.uuid of: {ID}" in unknown.stderr


def name_of(entry):
    return entry["type"], entry.get("uuid", "")


def test_a_mirror_has_what_is_saved_but_the_requests(either, api, home):
    either("earlier", f"--session-id={ID}")
    [path] = home.path.glob(f".claude/projects/*/{ID}.jsonl")
    before = len(path.read_text().splitlines())
    with Session(either, f"--resume={ID}", "--session-mirror") as session:
        session.turn("go")
    frames = [
        m for m in session.seen + session.finished.messages if m["type"] == "transcript_mirror"
    ]
    assert {frame["filePath"] for frame in frames} == {str(path)}
    saved = [json.loads(line) for line in path.read_text().splitlines()[before:]]
    mirrored = [entry for frame in frames for entry in frame["entries"]]
    requests = ("api-request", "api-request-blob", "api-request-shape")
    kept = [entry for entry in saved if entry["type"] not in requests]
    assert list(map(name_of, mirrored)) == list(map(name_of, kept))


def test_rewinding_files(either, api, home):
    home.env["CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"] = "true"
    file = home.write("a", "before")
    api.script(ToolUse("Read", {"file_path": "a"}), write("a", "after"))
    with Session(either, "--permission-mode=acceptEdits") as session:
        session.turn("go", uuid=ID)
        preview = session.ask("rewind_files", user_message_id=ID, dry_run=True)
        assert (preview["filesChanged"], file.read_text()) == ([str(file)], "after")
        assert session.ask("rewind_files", user_message_id=ID)["canRewind"]
        assert file.read_text() == "before"
    assert len(api.requests) == 3


def test_a_signal_between_turns_is_no_failure(either):
    with Session(either) as session:
        session.turn("go")
        session.process.send_signal(signal.SIGTERM)
        session.process.wait()
    finished = session.finished
    assert (finished.code, finished.stdout, finished.stderr) == (143, "", "")
