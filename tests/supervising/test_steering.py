"""`--send`, `--answer` and `--wait-on-limit`, and who may use them."""

import shutil
import subprocess
import sys
import time

import pytest
from support.marks import needs_tmux, posix
from support.polling import until
from support.steps import SUBSCRIPTION, agent, bash, colour_question, usage_limit, write
from support.streaming import Session

import claude_tmux as library
from claude_tmux.testing import Command, Pause, Reply, finish

AWKWARD = "!rm x\r\n\t$(id) #{pid} \x1b[31m 日本語 🙂"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@posix
def test_a_message_steers_the_running_turn(api, home, claude_tmux, each_way):
    api.script(bash("until [ -e go ]; do sleep 0.02; done"), "Steered.")
    call = each_way.start("work", "--name=job", "--allowedTools=Bash", "-o", "stream-json")
    each_way.until(tool=...)
    assert claude_tmux("--send", "job", stdin=AWKWARD).code == 0
    until(lambda: "日本語" in claude_tmux("--logs", "job").stdout)
    home.write("go", "")
    results = [m["result"] for m in finish(call).messages if m["type"] == "result"]
    assert (results, len(api.requests)) == (["Steered."], 2)
    assert repr(AWKWARD)[1:-1] in str(api.requests[1].body["messages"])


def test_a_message_that_is_too_late_to_steer_gets_the_next_turn(api, claude_tmux, jobs, go_on):
    api.script(Reply(Pause(go_on), "One."), "Two.")
    name = jobs.detach("first", "-o", "json")
    assert claude_tmux("--send", name, "--", "-second").code == 0
    assert claude_tmux("--send", name, " ").code == 1
    go_on.set()
    assert claude_tmux("--wait", name, "-o", "text").stdout == "One.\n\nTwo.\n"
    assert claude_tmux("--wait", name).result["result"] == "Two."
    assert api.requests[1].prompt == "-second"
    claude_tmux("--stop", "all")
    late = claude_tmux("--send", name, "third")
    assert (late.code, "go on with --resume" in late.stderr) == (2, True)


def test_a_message_begins_the_next_turn_of_an_idle_session(api, claude_tmux, jobs):
    api.default = lambda request: request.prompt.upper()
    with Session(claude_tmux, *jobs.flags) as session:
        session.turn("first")
        run = jobs.until(state="idle")
        session.ask("set_model", model="haiku")  # which starts Claude Code again
        assert claude_tmux("--send", run.id, "second").code == 0
        assert session.until("result")["result"] == "SECOND"


def test_a_message_begins_the_next_turn_of_a_live_conversation(api, home, claude_tmux, warm):
    api.default = lambda request: request.prompt.upper()
    claude_tmux("first", *warm.flags)
    run = warm.until(state="live")
    assert claude_tmux("--send", run.id, "second").code == 0
    assert claude_tmux("--wait", run.id).stdout == "SECOND\n"
    assert warm.until(state="live").pid == run.pid

    home.write("CLAUDE.md", "marker-new")  # so that it needs a new Claude Code
    assert claude_tmux("--send", run.id, "third").code == 0
    assert claude_tmux("--wait", run.id).stdout == "THIRD\n"
    assert all(text in str(api.requests[-1].body) for text in ("marker-new", "SECOND"))


@needs_tmux
def test_a_kept_run_takes_messages_and_answers(api, home, claude_tmux, cold):
    api.script("One.")
    api.default = lambda request: (
        "A title" if not request.tools else "Two." if request.tool_results else write("a.txt")
    )
    assert claude_tmux("first", "--keep", "--name=job", "--max-turns=1").stdout == "One.\n"
    assert claude_tmux("--send", "job", "second").code == 0
    assert "a.txt" in cold.until(state="waiting", question=...).question.text
    assert claude_tmux("--answer", "job", "allow").code == 0
    assert claude_tmux("--wait", "job").stdout == "Two.\n"
    cold.until(state="kept")
    assert (home.project / "a.txt").exists()


def test_permissions_are_answered_with_no_tmux(api, home, claude_tmux, each_way, events):
    api.script(write("a.txt"), write("b.txt"), "Done.")
    only_git = {"PATH": str(home.project)}
    name = each_way.detach("go", "--ask", events.flag, env=only_git)
    first = events("question")[0]["question"]
    assert (first["tool"], first["input"]["content"]) == ("Write", "x")
    assert "allow|deny" in claude_tmux("--answer", name, "yes").stderr
    assert claude_tmux("--answer", name, "deny", "Not that one.").code == 0

    until(lambda: len(events("question")) == 2)
    late = claude_tmux("--answer", name, "allow", "--question", first["id"])
    assert (late.code, "no longer open" in late.stderr) == (2, True)
    assert "b.txt)? [allow|deny]" in claude_tmux("--list").stdout
    assert claude_tmux("--answer", name, "allow", "--question=").code == 2
    assert claude_tmux("--answer", name, "allow").code == 0

    result = claude_tmux("--wait", name, "-o", "json").result
    assert (result["result"], len(result["permission_denials"])) == ("Done.", 1)
    assert api.requests[1].tool_results[0]["content"] == "Not that one."
    assert [file.name for file in home.project.iterdir()] == ["b.txt"]
    assert claude_tmux("--answer", name, "allow").code == 2


def test_claudes_questions_are_answered(api, claude_tmux, jobs):
    api.script(colour_question({"question": "And?", "multiSelect": True}))
    name = jobs.detach("go", "--ask")
    assert jobs.until(question=...).question.choices == [["Teal", "Rust"]] * 2
    assert "Teal|Rust Teal|Rust" in claude_tmux("--answer", name, "allow").stderr
    assert claude_tmux("--answer", name, "other:Mauve", "rust,1").code == 0
    assert claude_tmux("--wait", name).code == 0
    said = api.requests[1].tool_results[0]["content"]
    assert ("Mauve" in said, "Rust, Teal" in said) == (True, True)


def test_a_background_agents_permission(api, home, claude_tmux, jobs):
    def model(request):
        if "the main job" not in str(request.body["messages"][0]):
            return "Helped." if request.tool_results else write("a.txt")
        return agent("help", background=True) if request.prompt == "the main job" else "Fine."

    api.default = model
    name = jobs.detach("the main job", "--ask")
    jobs.until(question=...)
    assert claude_tmux("--answer", name, "allow").code == claude_tmux("--wait", name).code == 0
    assert (home.project / "a.txt").exists()


@pytest.mark.slow
def test_a_timeout_at_a_question_says_so(api, home, claude_tmux, jobs):
    api.script(write("a.txt"))
    done = claude_tmux("go", "--ask", "--timeout=8", *jobs.flags)
    assert (done.code, "while waiting for an answer (allow Write(" in done.stderr) == (124, True)
    assert not (home.project / "a.txt").exists()


@posix
@pytest.mark.parametrize(
    "escape",
    ["", pytest.param("env -u CLAUDE_TMUX_RUN setsid -f", marks=linux)],
    ids=["as it is", "orphaned, with no mark"],
)
def test_a_runs_own_command_cannot_steer_or_answer(api, home, claude_tmux, jobs, escape):
    attempts = """
        until [ -e asked ]; do sleep 0.02; done
        claude-tmux --answer job allow; claude-tmux --send job more
        tmux -L claude-tmux send-keys Enter; touch tried
    """
    home.write("try.sh", attempts)
    api.script(bash(f"{escape} sh try.sh >said 2>&1 </dev/null &"), write("a.txt"), "Done.")
    jobs.detach("go", "--ask", "--name=job", "--allowedTools=Bash")
    question = jobs.until(question=...).question
    if question.tool == "Bash":  # `&` needs a yes of its own
        claude_tmux("--answer", "job", "allow")
    until(lambda: (asked := jobs.until(question=...).question).tool == "Write" and asked)
    home.write("asked", "")
    until((home.project / "tried").exists)
    assert (home.project / "said").read_text().count("that a run has started cannot") == 2
    assert claude_tmux("--answer", "job", "deny").code == 0
    assert claude_tmux("--wait", "job").stdout == "Done.\n"
    assert not (home.project / "a.txt").exists()


@linux
@pytest.mark.skipif(not shutil.which("setpriv"), reason="setpriv is not installed")
def test_a_visitor_may_have_other_limits_but_no_other_confinement(api, home, cold, go_on):
    api.script(Reply(Pause(go_on), "One."), "Two.")
    name = cold.detach("go")
    confined = Command(home, "setpriv", "--no-new-privs", *cold.command.argv)
    if b"NoNewPrivs:\t0" in subprocess.check_output(["cat", "/proc/self/status"]):
        for args in (["--send", name, "more"], ["--logs", name]):
            assert "another sandbox" in confined(*args).stderr
    other_limits = Command(home, "sh", "-c", 'ulimit -n 99; umask 7; exec "$@"', "sh")
    assert other_limits(*cold.command.argv, "--send", name, "more").code == 0
    go_on.set()
    assert cold.command("--wait", name).stdout == "One.\n\nTwo.\n"


def test_waiting_for_a_usage_limit_to_reset(api, claude_tmux, each_way, events):
    asked = []

    def limited(request):
        asked.append(time.time())
        return usage_limit(asked[0] + 3) if len(asked) == 1 else "Done."

    api.default = limited
    flags = ("--wait-on-limit", "--max-turns=1", events.flag, *each_way.flags)
    done = claude_tmux("the job", *flags, env=SUBSCRIPTION)
    assert (done.code, done.stdout) == (0, "Done.\n")
    assert "usage limit reached: waiting until 20" in done.stderr
    assert asked[1] >= events("limit")[0]["resets_at"] == int(asked[0] + 3)
    assert "the job" in str(api.requests[1].body["messages"])


@pytest.mark.slow
def test_a_timeout_and_an_interrupt_end_the_wait_for_a_reset(api, home, claude_tmux, jobs):
    api.default = usage_limit(4102444800)
    home.env |= SUBSCRIPTION
    with Session(claude_tmux, "--wait-on-limit", "--timeout=10", *jobs.flags) as session:
        session.send({"type": "user", "message": {"role": "user", "content": "go"}})
        assert jobs.until(state="limited").resets_at == 4102444800
        session.ask("interrupt")
        session.send({"type": "user", "message": {"role": "user", "content": "again"}})
        api.wait_for_requests(2)
    assert session.finished.code == 124
    assert "while waiting for the usage limit to reset at 2" in session.finished.stderr


def test_a_session_goes_on_after_a_usage_limit_with_no_menu(api, home, claude_tmux):
    api.script(usage_limit(4102444800), "Done.")
    home.env |= SUBSCRIPTION
    with Session(claude_tmux) as session:
        assert session.turn("go")["api_error_status"] == 429
        assert session.turn("again")["result"] == "Done."


def test_the_library(api, home, jobs, go_on):
    api.script(write("a.txt"), Reply(Pause(go_on), "One."), "Two.")
    options = {"env": home.env, "cwd": home.project, "warm": bool(jobs.flags)}
    run = library.detach("go", name="job", ask=True, stderr=id, **options)
    assert (run.name, run.id) == ("job", library.find_run("j", env=home.env).id)
    jobs.until(question=...)
    asking = run.refreshed()
    assert (asking.state, asking.question.tool) == ("waiting", "Write")
    asking.answer("allow")
    with pytest.raises(library.UsageError, match="no longer open"):
        asking.answer("allow")
    until(lambda: "File created" in "".join(run.logs()))
    run.send("more")
    with pytest.raises(library.RunTimeoutError):
        run.wait(timeout=0.1)
    go_on.set()
    assert run.wait().result == "Two."
    assert "".join(run.logs()).endswith("One.\n\n> more\n\nTwo.\n\n")
    run.stop()
    library.stop_daemon(env=home.env)
    until(lambda: [each.state for each in library.list_runs(env=home.env)] == ["done"])
    with pytest.raises(library.UsageError, match="no callback"):
        library.detach("go", can_use_tool=print, **options)
