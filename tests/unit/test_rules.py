"""The rules, on events in orders that are chosen by hand. tests/replay has the recorded ones."""

import pytest
from hypothesis import given, strategies as st

from claude_tmux.argv import parse
from claude_tmux.rules import events as ev
from claude_tmux.rules.machine import Rules
from claude_tmux.rules.usage import Usage


def rules_for(*argv):
    rules = Rules(parse(list(argv), {}, "."), ev.Launched("session"), Usage())
    rules.handed_over(0)
    return rules


def replay(rules, *events):
    return [outcome for event in events for outcome in rules.feed(event)]


def results(outcomes):
    return [o for o in outcomes if isinstance(o, dict) and o["type"] == "result"]


def row(door, kind, text, **fields):
    return ev.Row(door, ev.Message(kind, content=[{"type": "text", "text": text}]), **fields)


def says(text):
    return row("response", "assistant", text)


def stop(*running):
    return ev.Hook("Stop", {"background_tasks": [{"id": t, "type": "shell"} for t in running]})


def notification(task):
    fields = f"<task-id>{task}</task-id><status>completed</status>"
    return f"<task-notification>{fields}</task-notification>"


START, END = ev.TurnStart("turn"), ev.TurnEnd("answer")


def test_a_turn():
    rules = rules_for()
    [result] = results(replay(rules, START, says("a"), says("b"), stop(), END))
    assert (result["result"], result["is_error"], rules.settled) == ("ab", False, True)
    assert "total_cost_usd" not in result, "nothing told us the cost"


def test_an_answer_that_a_signal_cut_off_is_an_error():
    [result] = results(replay(rules_for(), START, says("partial"), END))
    assert result["is_error"]
    assert "result" not in result


def test_a_subagents_end_is_not_the_runs():
    rules = rules_for()
    assert results(replay(rules, START, ev.TurnEnd("answer", agent="a"))) == []
    assert not rules.settled


def test_a_quoted_notification_ends_no_task():
    rules = rules_for()
    replay(rules, START, says(notification("t")), stop("t"), END)
    assert not rules.settled


# Races that no recording can be made to show


OUR_PROMPT = row("prompt", "user", "", origin=ev.Origin("composer"))
TOLD = row("prompt", "user", notification("t"), origin=ev.Origin("task-notification"))
CALL = {"type": "tool_use", "id": "call", "name": "Bash", "input": {}}
CALLS_A_TOOL = ev.Row("response", ev.Message("assistant", content=[CALL]))
TOOL_RESULT = ev.Row(
    "tool-result", ev.Message("user", content=[{"type": "tool_result", "tool_use_id": "call"}])
)


def answers(text):
    return says(text), stop(), END


def whose(outcomes):
    """Each result's text, and whether it is the caller's."""
    return [(result["result"], "origin" not in result) for result in results(outcomes)]


def with_a_task_running():
    """After a first turn, which started the task."""
    rules = rules_for()
    replay(rules, OUR_PROMPT, START, ev.ToolDone("call", {"backgroundTaskId": "t"}), stop("t"), END)
    return rules


@pytest.mark.parametrize("origin", ["composer", "plugin"])
def test_a_notifications_turn_that_overtakes_our_prompt_does_not_take_its_result(origin):
    rules = with_a_task_running()
    rules.handed_over(0)
    assert whose(replay(rules, TOLD, START, *answers("told"))) == [("told", False)]
    assert rules.has_prompt and not rules.done
    ours = row("prompt", "user", "", origin=ev.Origin(origin))
    assert whose(replay(rules, ours, START, *answers("asked"))) == [("asked", True)]
    assert rules.settled


def test_a_hook_that_drops_our_prompt_does_not_end_the_turn_that_overtook_it():
    rules = with_a_task_running()
    rules.handed_over(0)
    outcomes = replay(rules, TOLD, START, ev.Submitted("blocked"), *answers("told"))
    assert whose(outcomes) == [("blocked", True), ("told", False)]
    assert rules.settled


def test_a_prompt_that_is_folded_into_a_notifications_turn_gets_that_turns_result():
    rules = with_a_task_running()
    rules.handed_over(0)
    folded = row("delivery", "attachment", "ours", origin=ev.Origin("composer"))
    outcomes = replay(rules, TOLD, START, CALLS_A_TOOL, TOOL_RESULT, folded, *answers("both"))
    assert whose(outcomes) == [("both", True)]
    assert rules.settled, "no turn of its own will follow"


def test_a_notification_that_is_folded_into_our_turn_needs_no_turn_of_its_own():
    rules = with_a_task_running()
    rules.handed_over(0)
    folded = row("delivery", "attachment", notification("t"), origin=TOLD.origin)
    outcomes = replay(rules, OUR_PROMPT, START, CALLS_A_TOOL, TOOL_RESULT, folded, *answers("both"))
    assert whose(outcomes) == [("both", True)]
    assert rules.settled


@pytest.mark.parametrize("before", [(), (OUR_PROMPT,), (OUR_PROMPT, START)], ids=len)
def test_an_agents_end_with_no_start_leaves_our_turn_alone(before):
    rules, end = rules_for(), ev.TurnEnd("aborted", {"model": "m", "input_tokens": 7}, agent="a")
    replay(rules, *before)
    assert rules.feed(end) == []
    [result] = results(replay(rules, *(OUR_PROMPT, START)[len(before) :], *answers("ours")))
    assert (result["result"], "origin" in result, result["is_error"]) == ("ours", False, False)
    assert (result["usage"]["input_tokens"], result["modelUsage"]["m"]["inputTokens"]) == (0, 7)


def test_an_agents_end_between_turns_opens_none():
    rules = rules_for()
    replay(rules, OUR_PROMPT, START, *answers("ours"))
    assert rules.feed(ev.TurnEnd("answer", agent="a")) == []
    assert rules.settled


@pytest.mark.parametrize("entered_after", [1, 2, 3], ids=["its row", "its start", "a reply"])
def test_a_steering_message_that_is_too_late_begins_a_turn_of_the_callers(entered_after):
    rules = rules_for()
    replay(rules, OUR_PROMPT, START, CALLS_A_TOOL)
    assert rules.can_steer
    rules.steering += 1
    assert whose(replay(rules, TOOL_RESULT, *answers("first"))) == [("first", True)]
    assert not rules.done, "the message has yet to enter"
    events = [row("prompt", "user", "late", origin=ev.Origin("plugin")), START, *answers("second")]
    events.insert(entered_after, ev.Entered({}))
    assert whose(replay(rules, *events)) == [("second", True)]
    assert rules.settled


def test_a_notification_that_overtakes_a_late_steering_message_keeps_its_origin():
    rules = with_a_task_running()
    rules.steering += 1
    late = row("prompt", "user", "late", origin=ev.Origin("plugin"))
    outcomes = replay(rules, TOLD, START, *answers("told"), late, START, ev.Entered({}))
    assert whose(outcomes + replay(rules, *answers("late"))) == [("told", False), ("late", True)]
    assert rules.settled


# Properties


@given(
    st.lists(
        st.sampled_from(["into the turn", "just before Stop", "later"]), min_size=1, max_size=4
    )
)
def test_the_run_settles_only_once_the_model_has_heard_of_every_task(fates):
    """Whenever each task ends, in a race with the turn that started it."""
    tasks = {f"t{number}": fate for number, fate in enumerate(fates)}
    events = [START, *(ev.ToolDone("call", {"backgroundTaskId": task}) for task in tasks)]
    for task, fate in tasks.items():
        queued = row("queue", "user", notification(task))
        if fate == "into the turn":
            events += [queued, row("delivery", "attachment", notification(task)), queued]
        elif fate == "just before Stop":
            events.append(queued)
    running = [task for task, fate in tasks.items() if fate == "later"]
    events += [stop(*running), END]
    for task in (task for task, fate in tasks.items() if fate != "into the turn"):
        if task in running:
            running.remove(task)
            events.append(row("queue", "user", notification(task)))
        told = row("prompt", "user", notification(task), origin=ev.Origin("task-notification"))
        events += [told, START, stop(*running), END]

    rules, settled = rules_for(), []
    for event in events:
        rules.feed(event)
        settled.append(rules.settled)
    assert settled == [False] * (len(events) - 1) + [True]


@given(st.integers(1, 5), st.lists(st.floats(0, 1), max_size=10), st.floats(0, 100))
def test_no_request_goes_past_a_limit(turns, costs, earlier):
    rules, spent = rules_for(f"--max-turns={turns}", "--max-budget-usd=2"), earlier
    rules.feed(START)
    for index, cost in enumerate(costs):
        [answer] = rules.feed(ev.Step(index, cost=spent, id=1))
        assert answer.value == (index < turns and spent - earlier < 2)
        spent += cost if answer.value else 0


@pytest.mark.parametrize("reply", [None, "allow", {}, {"behavior": "ALLOW"}, {"behavior": "ask"}])
def test_only_a_clear_yes_allows(reply):
    rules = rules_for("--permission-prompt-tool=stdio")
    asked = ev.Hook("PermissionRequest", {"tool_name": "Bash", "tool_input": {}}, id=7)
    *_, answer = replay(rules, START, asked, ev.Decided(reply, id=7))
    assert answer.value["decision"]["behavior"] == "deny"


EVENTS = st.sampled_from(
    [
        *(START, END, ev.TurnEnd("aborted"), ev.TurnEnd("error"), ev.TurnEnd("a new reason")),
        *(says("text"), stop(), stop("t"), row("queue", "user", notification("t"))),
        *(
            row("a new door", "a new type", "x"),
            ev.Row("response", ev.Message("assistant", content=[{"type": "new"}])),
        ),
        *(
            ev.State("idle"),
            ev.State("waiting"),
            ev.State("a new state"),
            ev.Hook("ANewHook", id=3),
        ),
        *(ev.Submitted("blocked"), ev.CommandRan("output", True, 0), ev.Step(0, id=4)),
        *(
            ev.Hook("PermissionRequest", id=5),
            ev.ToolJudge("call", id=6),
            ev.ToolDone("call", 1),
            ev.ToolCheck("call", "Bash", id=9),
        ),
        *(ev.Report("completed", "text", agent="a", id=8), ev.TurnEnd("answer", agent="a")),
    ]
)


@given(st.lists(EVENTS, max_size=15))
def test_in_any_order_each_question_is_answered_and_no_turn_succeeds_unconcluded(events):
    rules, concluded = rules_for(), False
    for event in events:
        outcomes = rules.feed(event)
        answered = [outcome.id for outcome in outcomes if isinstance(outcome, ev.Answer)]
        assert answered == ([event.id] if event.id else [])
        concluded |= isinstance(event, ev.Hook) and event.name == "Stop"
        for result in results(outcomes):
            assert concluded or result["is_error"] or result["num_turns"] == 0
            concluded = False
