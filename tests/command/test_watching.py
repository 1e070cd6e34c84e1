"""Watched runs, with a real tmux client attached."""

import json
import shlex
import signal
import threading

import pytest
from support.leftovers import assert_nothing_is_left, run_folders
from support.marks import needs_tmux
from support.steps import write

from claude_tmux.testing import Pause, Reply, ToolUse, finish

pytestmark = needs_tmux

SHIFT_TAB, PAGE_UP, ESCAPE = b"\x1b[Z", b"\x1b[5~", b"\x1b"


@pytest.fixture
def go_on():
    """The model says nothing more until this is set."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def watch(claude_tmux, person):
    """Starts a run, and attaches with the command that it prints."""

    def start(*args):
        process = claude_tmux.start(*args, bufsize=0)
        command = process.stderr.readline().decode().partition("watch this run: ")[2]
        assert "tmux -L claude-tmux attach -t " in command
        return process, person("env", *shlex.split(command), TMUX_TMPDIR="")

    return start


def runs(claude_tmux):
    return json.loads(claude_tmux("--list", "-o", "json").stdout)


def test_a_watcher_changes_nothing(api, home, claude_tmux, person, watch, go_on):
    api.script(Reply(Pause(go_on), write("a.txt")), "Done.")
    process, watcher = watch("the real prompt", "--watch")
    watcher.see("the real prompt")
    watcher.see("detaches")
    watcher.type(SHIFT_TAB + b"another prompt\r\x1b[200~pasted\r\x1b[201~\x1b[<0;5;5M\x03\x04")
    watcher.detach()
    watcher = person(*claude_tmux.argv, "--attach")
    watcher.see("detaches")
    watcher.resize(125, 42)
    watcher.type(PAGE_UP)
    watcher.see("[0/")
    go_on.set()
    done = finish(process)
    assert (done.code, done.stdout, done.stderr) == (0, "Done.\n", "")
    assert len(api.requests) == 2
    assert "another prompt" not in str(api.requests)
    assert not (home.project / "a.txt").exists()


@pytest.mark.parametrize("output", ["text", "json"])
def test_escape_is_an_error(api, watch, go_on, output):
    api.script(Reply("marker-partial\n", Pause(go_on), "never"))
    process, watcher = watch("go", "--watch", "-o", output)
    watcher.see("marker-partial")
    watcher.type(ESCAPE)
    done = finish(process)
    assert done.code == 1
    assert "marker-partial" not in done.stdout
    assert "interrupted" in (done.result["errors"][0] if output == "json" else done.stderr)


def answer(watcher, keys, until):
    """A dialog ignores keys at first, as a person would find."""
    while not until.wait(0.5):
        watcher.type(keys)


def test_ask_leaves_a_permission_to_a_person(api, home, claude_tmux, watch):
    answered = threading.Event()
    api.script(write("a.txt"), lambda request: answered.set() or "Done.")
    process, watcher = watch("go", "--ask", "-o", "json")
    assert b"waiting for you (permission prompt): " in process.stderr.readline()
    assert [run["state"] for run in runs(claude_tmux)] == ["waiting"]
    watcher.see("Do you want to")
    answer(watcher, b"\r", answered)
    result = finish(process).result
    assert (result["result"], result["permission_denials"]) == ("Done.", [])
    assert (home.project / "a.txt").exists()


def test_ask_leaves_a_question_to_a_person(api, watch):
    answered = threading.Event()
    choices = [{"label": label, "description": label} for label in ("Teal", "Rust")]
    question = {"question": "Which?", "header": "Colour", "options": choices, "multiSelect": False}
    api.script(
        ToolUse("AskUserQuestion", {"questions": [question]}), lambda _: answered.set() or "OK"
    )
    process, watcher = watch("go", "--ask")
    watcher.see("Rust")
    answer(watcher, b"2", answered)
    assert finish(process).stdout == "OK\n"
    assert "Rust" in api.requests[1].tool_results[0]["content"]


def test_ask_still_times_out(api, home, claude_tmux):
    api.script(write("a.txt"))
    assert claude_tmux("go", "--ask", "--timeout", "4").code == 124
    assert not (home.project / "a.txt").exists()


def test_keep_leaves_an_ordinary_claude_code(api, home, claude_tmux, person):
    assert claude_tmux("first", "--keep").stdout == "OK\n"
    [run] = runs(claude_tmux)
    assert run["state"] == "kept"

    for flags in (["--resume", run["session_id"]], ["--continue", "--warm"]):
        refused = claude_tmux("the script's", *flags)
        assert (refused.code, f"open in the kept run {run['name']}" in refused.stderr) == (2, True)

    api.default = lambda request: write("a.txt") if request.tools else "A title"
    user = person(*claude_tmux.argv, "--attach")
    user.see("first")
    user.type(b"second")
    user.see("second")
    user.type(b"\r")
    user.see("Do you want to")
    assert "second" in [request.prompt for request in api.requests]

    assert claude_tmux("--stop", run["name"]).code == claude_tmux("--stop", "all").code == 0
    assert_nothing_is_left(home)
    assert (runs(claude_tmux), run_folders(home)) == ([], [])


def test_list_attach_and_stop(api, home, claude_tmux, claude_p, person, go_on):
    api.default = Reply(Pause(go_on), "OK")
    folder = home.project / "#{pid} $(x); \x1b[31m"
    folder.mkdir()
    stranger = claude_p.start("not ours")
    plain = claude_tmux.start("plain")
    api.wait_for_requests(2)
    watched = claude_tmux.start(
        "#(touch ran)\x1b]0;x\x07 watched", "--watch", "-o", "json", cwd=folder
    )
    api.wait_for_requests(3)

    first, second = runs(claude_tmux)
    assert (first["prompt"], first["state"], second["folder"]) == ("plain", "running", str(folder))
    table = claude_tmux("--list").stdout
    assert "#{pid} $(x); ?[31m  #(touch ran)?]0;x? watched\n" in table
    assert "start a run with --watch" in claude_tmux("--attach", first["name"]).stderr
    assert claude_tmux("--stop", "nosuch").code == 2

    inside_another_tmux = person(*claude_tmux.argv, "--attach", TMUX="/elsewhere,1,0")
    inside_another_tmux.see(second["name"])
    assert claude_tmux("--stop", "all").code == 0
    assert (finish(plain).code, finish(watched).result["is_error"]) == (1, True)
    go_on.set()
    assert finish(stranger).stdout == "OK\n"
    assert list(home.root.rglob("ran")) == []


def test_nothing_outlives_a_killed_command(api, home, claude_tmux, watch, go_on):
    api.script(Reply(Pause(go_on), "OK"))
    process, watcher = watch("the prompt", "--keep")
    watcher.see("the prompt")
    process.send_signal(signal.SIGKILL)
    finish(process)
    watcher.wait()
    assert_nothing_is_left(home)
    assert (runs(claude_tmux), run_folders(home)) == ([], [])


def test_a_kept_run_gets_the_users_extras_back(api, home, claude_tmux, person):
    line = {"type": "command", "command": "echo marker-status"}
    home.write("~/.claude/settings.json", {"statusLine": line})
    names = "${CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING-on} $CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"
    teams = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "true"}
    claude_tmux("first", "--keep", env=teams)
    user = person(*claude_tmux.argv, "--attach")
    user.see("marker-status")
    user.type(f'!echo "[{names}]"'.encode())
    user.see("TEAMS]")
    user.type(b"\r")
    user.see("[on true]")
    assert claude_tmux("--stop", "all").code == 0
