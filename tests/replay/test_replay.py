"""Given a real run's events, the rules and the Run give its orders and print mode's output."""

import itertools
import re

import pytest

from replay import tape
from replay.cases import CASES
from replay.player import Player, check


def recording(name):
    return tape.load(tape.path_of(name))


def played(name):
    return Player(recording(name)).play()


def distinct(values):
    return [value for value, _ in itertools.groupby(values)]


@pytest.mark.parametrize("name", CASES)
def test_replay(name):
    check(recording(name))


def test_the_status_follows_the_work():
    player = played("background shell as a stream")
    assert distinct(player.activities)[:4] == [None, "Bash(sleep 2)", None, "background tasks"]
    assert distinct(player.states) == ["starting", "running", "idle"]


def test_a_client_that_asks_hears_each_prompt_and_state():
    heard = [
        message.get("state") or message.get("result") or message["message"]["content"]
        for message in played("two prompts").messages
        if message["type"] in ("user", "result") or "state" in message
    ]
    assert heard == ["running", "1", "OK", "idle", "running", "2", "OK", "idle"]


def test_a_callback_that_nobody_is_left_to_run_denies():
    [denial] = played("callback with nobody left").messages[-1]["permission_denials"]
    assert denial["tool_input"] == {"command": "touch a"}


def test_a_server_that_was_turned_off_is_listed_as_disabled():
    responses = {m["response"]["request_id"]: m["response"] for m in played("servers").messages}
    listed = responses["mcp_status"]["response"]["mcpServers"]
    assert listed == [{"name": "lab", "status": "disabled"}]


def test_a_death_ends_in_a_fatal_result():
    last = played("death during a tool").messages[-1]
    assert (last["is_error"], last["fatal"]) == (True, True)


# The suite itself


@pytest.mark.parametrize(
    ("name", "key", "before", "after"),
    [
        ("denied among others", "order", '"deny"', '"allow"'),
        ("max turns", "order", "false", "true"),
        ("grants outlive a restart", "call", "touch *", "rm *"),
        ("tool", "printed", "Done.", "Undone."),
        ("tool", "event", '"answer"', '"aborted"'),
    ],
)
def test_a_difference_is_noticed(name, key, before, after, tmp_path):
    lines = (
        tape.dump([line]).replace(before, after if key in line else before)
        for line in recording(name)
    )
    (altered := tmp_path / "altered").write_text("".join(lines))
    with pytest.raises(AssertionError):
        check(tape.load(altered))


def test_each_recording_has_a_case():
    assert sorted(tape.FOLDER.iterdir()) == sorted(map(tape.path_of, CASES))


def test_no_recording_holds_a_prompt_of_claude_codes_or_a_machines_path():
    unwanted = re.compile(
        r"<system-reminder>|You are Claude|(?<![\w.])/(tmp|work|home|root|Users)/"
    )
    assert [path.name for path in tape.FOLDER.iterdir() if unwanted.search(path.read_text())] == []
