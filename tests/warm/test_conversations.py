"""Live conversations, and others who use the same transcripts."""

import threading

import pytest
from support.steps import write
from support.streaming import Session, user

from claude_tmux.testing import Pause, Reply, finish

pytestmark = pytest.mark.slow

PROMPTS = {"first", "second", "third", "fourth", "other", "newer"}


def heard(api):
    """The prompts in the latest request."""
    contents = [m["content"] for m in api.requests[-1].body["messages"] if m["role"] == "user"]
    texts = [c if isinstance(c, str) else c[-1].get("text") for c in contents]
    return [text for text in texts if text in PROMPTS]


def test_follow_ups_go_to_the_same_process(warm, api):
    first = warm("first")
    second, third = warm("second", "--resume", first.id), warm("third", "--continue")
    assert (second.verdict, third.verdict) == ("hit: live", "hit: live")
    assert first.id == second.id == third.id
    assert heard(api) == ["first", "second", "third"]
    assert third.result["total_cost_usd"] == pytest.approx(3 * first.result["total_cost_usd"])


def test_continue_takes_the_newest_even_before_it_is_saved(warm, claude_p):
    warm.ready()
    newest = warm("second").id
    assert warm("third", "--continue").id == newest
    warm.parked("live", 2)
    theirs = claude_p("other", "--output-format", "json").result["session_id"]
    assert warm("fourth", "--continue").id == theirs


def test_a_turn_from_another_process_is_not_lost(warm, claude_p, api):
    resume = ("--resume", warm.ready())
    claude_p("second", *resume)
    assert "another process" in warm("third", *resume).verdict
    assert heard(api) == ["first", "second", "third"]
    warm.command("--stop", "all")
    claude_p("fourth", *resume)
    assert heard(api) == ["first", "second", "third", "fourth"]


def test_nor_is_it_lost_when_the_overtaken_process_ends(warm, claude_p, api):
    resume = ("--resume", warm.ready())
    claude_p("second", *resume)
    warm.command("--stop", "all")
    claude_p("third", *resume)
    assert heard(api) == ["first", "second", "third"]


def test_ending_a_conversation_does_not_make_it_the_newest(warm, claude_p, api):
    warm.ready()
    claude_p("newer")
    warm.command("--stop", warm.statuses("live")[0].name)
    assert warm.statuses("live") == []
    claude_p("second", "--continue")
    assert heard(api) == ["newer", "second"]


def test_two_calls_on_one_conversation_take_turns(warm, api):
    resume, go_on = ("--resume", warm.ready()), threading.Event()
    api.script(Reply(Pause(go_on), "two"), "three")
    second = warm.start("second", *resume)
    api.wait_for_requests()
    third = warm.start("third", *resume)

    impatient = finish(warm.start("other", *resume, "--timeout", "0.5", "-o", "json"))
    assert (impatient.code, impatient.result["is_error"]) == (124, True)
    assert len(api.requests) == 1
    go_on.set()
    assert (finish(second).stdout, finish(third).stdout) == ("two\n", "three\n")
    assert heard(api) == ["first", "second", "third"]


def test_a_fork_has_every_turn_and_leaves_the_original_alone(warm, api):
    original = warm("first").id
    fork = warm("second", "--resume", original, "--fork-session").id
    assert (fork != original, heard(api)) == (True, ["first", "second"])
    assert warm("third", "--resume", fork).verdict == "hit: live"
    warm("other", "--resume", original)
    assert heard(api) == ["first", "other"]


def test_a_conversation_that_is_not_saved_cannot_be_resumed(warm):
    unsaved = ("--no-session-persistence",)
    done = finish(warm.start("second", *unsaved, "--resume", warm("first", *unsaved).id))
    assert (done.code, "No conversation found" in done.stderr) == (1, True)


def test_a_cold_resume_takes_over_a_live_conversation(warm, claude_tmux, api):
    first = warm("first")
    second = claude_tmux("second", "--resume", first.id, "-o", "json").result
    assert heard(api) == ["first", "second"]
    assert second["total_cost_usd"] == pytest.approx(2 * first.result["total_cost_usd"])
    assert warm.statuses("live") == []


def test_a_mode_that_was_changed_in_mid_turn_is_not_the_next_calls(warm, api, home):
    api.script(Reply(Pause(changed := threading.Event()), "OK"))
    with Session(warm.command, "--warm") as session:
        session.send(user("go"))
        api.wait_for_requests()
        session.ask("set_permission_mode", mode="acceptEdits")
        changed.set()
        conversation = session.until("result")["session_id"]
    api.script(write("a"))
    with Session(warm.command, "--warm", f"--resume={conversation}") as session:
        assert session.turn("again")["permission_denials"]
