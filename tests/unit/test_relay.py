"""Surprises from the plugin interface end in a clear error, or are tolerated."""

import json
import shutil

import pytest

from claude_tmux.claude import relay_files, releases
from claude_tmux.claude.relay import decode_event
from claude_tmux.errors import ProcessError


def test_a_null_counts_as_left_out():
    row = {"type": "row", "door": "response", "uuid": None, "origin": {"model": None}}
    block = {"type": "tool_use", "input": {"mine": None}}
    event = decode_event(json.dumps(row | {"message": {"content": [block], "name": None}}).encode())
    assert (event.uuid, event.origin.model, event.message.content) == ("", "", [block])


@pytest.mark.parametrize("event", [{"type": "row", "door": None}, {"type": "state", "status": 7}])
def test_an_event_that_makes_no_sense_is_named(event):
    with pytest.raises(ProcessError, match=f"event {event['type']} "):
        decode_event(json.dumps(event).encode())


FAULTS = {
    "a call that throws at once": (
        "'prompt.fill': text =>",
        "'prompt.fill': text => text.nothing.more ||",
        "TypeError",
    ),
    "a post that is lost": (
        "  const response = await $.http",
        "  if (path === '/events/3' && !post.lost) throw (post.lost = new Error('lost'))\n"
        "  const response = await $.http",
        "OK",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_relay_is_no_hang(home, claude_tmux, fault):
    sound, faulty, outcome = FAULTS[fault]
    plugin = shutil.copytree(relay_files.INSTALLED, home.root / "plugin")
    relay = plugin / "hooks" / "relay.js"
    relay.write_bytes(relay.read_bytes().replace(sound.encode(), faulty.encode()))
    assert faulty.encode() in relay.read_bytes()
    code = f"import claude_tmux.claude.relay_files as f; f.INSTALLED = {str(plugin)!r}; "
    code += "from claude_tmux.__main__ import main; main()"
    claude_tmux.argv = (claude_tmux.argv[0], "-c", code)
    result = claude_tmux("go", "-o", "json").result
    assert outcome in (result.get("result") or result["errors"][0])


def with_an_unknown_event(home, claude_tmux, event):
    """As if Claude Code had dropped an event, which stands in `OPTIONAL_EVENTS` for another."""
    plugin = shutil.copytree(relay_files.INSTALLED, home.root / "plugin")
    script = plugin / "hooks" / "relay.js"
    script.write_text(script.read_text("utf-8").replace(event, "turn.gone"), "utf-8")
    code = "from claude_tmux.claude import relay_files as f, releases as r; "
    code += f"f.INSTALLED = {str(plugin)!r}; "
    code += f"r.OPTIONAL_EVENTS['turn.gone'] = r.OPTIONAL_EVENTS[{event!r}]; "
    code += "from claude_tmux.__main__ import main; main()"
    claude_tmux.argv = (claude_tmux.argv[0], "-c", code, "--trace")


@pytest.mark.slow
def test_an_event_that_a_release_lacks_costs_only_the_calls_that_need_it(home, claude_tmux):
    with_an_unknown_event(home, claude_tmux, "turn.step")
    first, second, limited = (
        claude_tmux("go"),
        claude_tmux("go"),
        claude_tmux("go", "--max-turns=1"),
    )
    assert [done.stdout for done in (first, second, limited)] == ["OK\n"] * 3
    assert "lacks the event turn.gone: starting again" in first.stderr
    assert "on the relay" in second.stderr
    assert "starting again" not in second.stderr
    assert "on the transcript with hooks" in limited.stderr


@pytest.mark.slow
@pytest.mark.parametrize("event", sorted(releases.OPTIONAL_EVENTS.keys() - {"turn.step"}))
def test_the_relay_loads_without_each_optional_event(home, claude_tmux, event):
    with_an_unknown_event(home, claude_tmux, event)
    done = claude_tmux("go", "-o", "stream-json")
    assert "lacks the event" in done.stderr
    assert (done.result["result"], "on the relay" in done.stderr) == ("OK", True)
