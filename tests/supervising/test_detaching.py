"""`--detach`, `--wait`, `--logs`, `--list` and `--stop`."""

import contextlib
import json
import os
import signal
import subprocess

import psutil
import pytest
from support.leftovers import assert_nothing_is_left, running
from support.marks import posix
from support.polling import until
from support.steps import bash, write

from claude_tmux.registry import outcomes
from claude_tmux.testing import Failure, Pause, Reply, finish

ESCAPES = "a\x1b]0;title\x07b\x1b[2J\x9bc"


def stored(home):
    return sorted(home.path.glob(".local/state/claude-tmux/*"))


def test_wait_prints_what_the_call_would_have_during_the_run_and_after_it(
    api, home, claude_tmux, each_way, go_on
):
    api.script(write("a.txt"), Reply(Pause(go_on), "Done."))
    assert each_way.detach("go", "--name=job", "--allowedTools=Write") == "job"
    api.wait_for_requests(2)
    early = claude_tmux.start("--wait", "job", "-o", "stream-json", bufsize=0)
    first = early.stdout.readline()
    assert json.loads(first)["subtype"] == "init"
    assert claude_tmux("--wait", "job", "--timeout=0.3").code == 124
    go_on.set()
    during = finish(early)
    assert [m["type"] for m in during.messages] == ["assistant", "user", "assistant", "result"]
    assert during.messages[0]["message"]["usage"]["input_tokens"] == 100

    assert claude_tmux("--stop", "all").code == 0
    assert (
        claude_tmux("--wait", "job", "-o", "stream-json").stdout == first.decode() + during.stdout
    )
    for name in ("jo", during.result["session_id"]):
        after = claude_tmux("--wait", name)
        assert (after.code, after.stdout, after.stderr) == (0, "Done.\n", "")
    assert claude_tmux("--wait", "job", "-o", "json").messages == [during.result]
    [run] = each_way.listed()
    assert (run["state"], run["exit_code"]) == ("done", 0)
    assert run["cost"] == during.result["total_cost_usd"]
    [file] = stored(home)
    assert os.name == "nt" or (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ([Failure(400)], []),
        ([write("a"), write("b")], ["--max-turns=1"]),
        pytest.param(["a\n\n"], ["--safe-mode"], marks=posix),
    ],
    ids=["an API error", "a limit", "no plugins"],
)
def test_wait_gives_the_calls_own_output_and_code(api, claude_tmux, jobs, script, flags):
    api.script(*script)
    direct = claude_tmux("go", *flags)
    api.script(*script)
    assert claude_tmux("--wait", jobs.detach("go", *flags)) == direct


def test_wait_on_an_ordinary_call_which_stores_nothing(api, home, claude_tmux, jobs, go_on):
    api.script(Reply("so far", write("a")), Reply(Pause(go_on), "Done."))
    call = jobs.start("go", "-o", "json", "--name=job")
    api.wait_for_requests(2)
    follower = claude_tmux.start("--logs", "job", "--follow", bufsize=0)
    waiter = claude_tmux.start("--wait", "job", "-o", "stream-json", bufsize=0)
    assert follower.stdout.readline() == b"> go\n"
    waiter.stdout.readline()
    go_on.set()
    assert finish(waiter).result == finish(call).result
    assert finish(follower).stdout.endswith("\n\nDone.\n\n")
    assert stored(home) == []


def test_start_up_errors_come_at_once_and_store_nothing(api, home, claude_tmux, jobs):
    untrusted = home.write("../other/file", "").parent
    for args, folder, words in [
        (["go"], untrusted, "pass --trust"),
        (["go", "--resume=nosuch"], home.project, "does not match"),
        ([], home.project, "Input must be provided"),
        (["--input-format=stream-json", "-o", "stream-json"], home.project, "--send"),
    ]:
        done = claude_tmux(*args, "--detach", *jobs.flags, cwd=folder)
        assert (done.code > 0, done.stdout, words in done.stderr) == (True, "", True), done
    assert (api.requests, stored(home)) == ([], [])

    done = claude_tmux("go", "--detach", env={"XDG_STATE_HOME": str(untrusted / "file")})
    assert (done.code, "XDG_STATE_HOME" in done.stderr, api.requests) == (2, True, [])


@posix
def test_it_outlives_its_terminal_and_the_daemon(api, home, claude_tmux, each_way, person, go_on):
    api.default = Reply(Pause(go_on), "Done.")
    script = 'claude-tmux go --detach --name=job "$@"; echo started; sleep 600'
    terminal = person("/bin/sh", "-c", script, "sh", *each_way.flags)
    terminal.see("started")
    os.killpg(terminal.process.pid, signal.SIGHUP)
    other = each_way.start("another")
    api.wait_for_requests(2)
    assert claude_tmux("--stop", "daemon").code == 0
    go_on.set()
    assert claude_tmux("--wait", "job").stdout == finish(other).stdout == "Done.\n"
    assert_nothing_is_left(home)


def test_stopping_the_daemon_ends_what_waits_in_it(home, claude_tmux, warm):
    claude_tmux("go", "--warm")
    warm.until(state="spare")
    assert claude_tmux("--stop", "daemon").code == 0
    assert warm.listed() == []
    assert_nothing_is_left(home)


@pytest.mark.parametrize("victim", ["host", "claude", "--stop"])
def test_a_run_that_is_ended_is_a_failure(api, home, claude_tmux, jobs, go_on, victim):
    api.script(Reply(Pause(go_on), "never"))
    name = jobs.detach("go", "-o", "json")
    api.wait_for_requests(1)
    waiter = claude_tmux.start("--wait", name, "-o", "stream-json", bufsize=0)
    waiter.stdout.readline()
    if victim == "--stop":
        assert claude_tmux("--stop", name).code == 0
    elif victim == "claude":
        psutil.Process(jobs.until(id=name).pid).kill()
    else:
        for process in running(home, "claude_tmux.host."):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    words = "was stopped" if victim == "--stop" else "before"
    for done in (finish(waiter), claude_tmux("--wait", name)):
        assert (done.code, done.result["is_error"], words in done.stderr) == (1, True, True)
    jobs.until(state="killed" if victim == "host" else "failed")


def test_without_persistence_an_outcome_lasts_until_it_is_collected(home, claude_tmux, jobs):
    name = jobs.detach("a secret", "--no-session-persistence")
    jobs.until(state="done")
    assert claude_tmux("--logs", name).stdout == "> a secret\n\nOK\n\n"
    assert claude_tmux("--wait", name).stdout == "OK\n"
    assert claude_tmux("--wait", name).code == 2
    assert not [f for f in home.root.rglob("*") if f.is_file() and b"a secret" in f.read_bytes()]


def test_two_runs_of_one_name(api, claude_tmux, jobs, go_on):
    api.default = lambda request: Reply(Pause(go_on), request.prompt)
    assert jobs.detach("one", "--name=job") == "job"
    second = jobs.detach("two", "--name=job")
    ids = [run["id"] for run in jobs.listed()]
    assert second == ids[1]
    for flag in ("--wait", "--stop", "--logs", "--send"):
        refused = claude_tmux(flag, "job")
        assert (refused.code, [each in refused.stderr for each in ids]) == (2, [True, True])
    assert f"job ({second})" in claude_tmux("--list").stdout
    go_on.set()
    assert [claude_tmux("--wait", each).stdout for each in ids] == ["one\n", "two\n"]
    claude_tmux("--stop", "all")
    assert claude_tmux("--wait", "job").stdout == "two\n"


def test_a_name_that_stop_would_misread_is_not_printed(claude_tmux, cold):
    name = cold.detach("go", "--name=all")
    assert (name[:8], claude_tmux("--wait", name).stdout) == ("project-", "OK\n")


@posix
def test_list_shows_the_tool_the_cost_and_a_worktree(api, home, claude_tmux, jobs):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["commit", "-qm", "x", "--allow-empty"]):
        subprocess.run([*git, *words], cwd=home.project, env=home.env, check=True)
    api.script(bash("sleep 600"))
    call = jobs.start("go", "--worktree=side", "--allowedTools=Bash")
    jobs.until(tool="Bash(sleep 600)", cost=...)
    [run] = jobs.listed()
    assert run["folder"] == str(home.project / ".claude/worktrees/side")
    assert {"name", "state", "folder", "prompt", "session_id", "pid", "watchable", "age"} < set(run)
    assert claude_tmux("--list").stdout.endswith("  go      Bash(sleep 600)\n")
    claude_tmux("--stop", run["name"])
    assert finish(call).stderr == "claude-tmux: Claude Code was stopped before the run was over\n"


@posix
def test_logs_are_the_whole_conversation_and_only_text(api, claude_tmux, jobs, person):
    api.script("Earlier.")
    session = claude_tmux("first\nprompt", "-o", "json").result["session_id"]
    api.script(Reply("Looking.", bash("seq 7"), write("/no/a")), ESCAPES)
    name = jobs.detach("second", "--resume", session, "--allowedTools=Bash", f"--name={ESCAPES}")
    assert claude_tmux("--wait", name).stdout == f"{ESCAPES}\n"
    logs = claude_tmux("--logs", session).stdout
    assert logs.startswith(
        "> first\n> prompt\n\nEarlier.\n\n> second\n\nLooking.\n\n* Bash(seq 7)\n"
    )
    assert "  | 5\n  | … and 2 more lines\n" in logs
    assert "  | Failed: " in logs
    assert logs.endswith("a?]0;title?b?[2J?c\n\n")
    for args in (["--wait", session], ["--list"]):
        at_a_terminal = person(*claude_tmux.argv, *args)
        assert (at_a_terminal.wait(), b"\x1b" in at_a_terminal.output) == (0, False)

    claude_tmux("--stop", "all")
    for path in outcomes.stored(jobs.env):
        os.remove(path)
    assert claude_tmux("--logs", session).stdout == logs  # from the transcript alone


def test_notify_hears_of_the_end_and_cannot_hold_up_the_run(api, home, claude_tmux, jobs, events):
    api.script(write("a"), write("b"))
    name = jobs.detach("go", events.flag, "--max-turns=1")
    [end] = events("end")
    assert (end["id"], end["state"], end["exit_code"]) == (name, "failed", 1)
    assert end["result"] == claude_tmux("--wait", name, "-o", "json").result
    assert events("limit")[0]["limit"] == "turns"

    api.script("x" * 200_000)
    hang = "ping -n 600 127.0.0.1" if os.name == "nt" else "echo noise; exec sleep 600"
    done = claude_tmux("go", "--notify", hang, *jobs.flags)
    assert (done.code, len(done.stdout), done.stderr) == (0, 200_001, "")
    for process in until(lambda: running(home, " 600")):
        process.kill()
