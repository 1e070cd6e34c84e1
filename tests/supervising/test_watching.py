"""Runs in tmux, with a real client attached."""

import shlex
import signal
import subprocess
import threading

import psutil
import pytest
from support.leftovers import assert_nothing_is_left, run_folders
from support.marks import needs_tmux
from support.polling import until
from support.steps import bash, colour_question, write

from claude_tmux.testing import Cut, Pause, Reply, finish

pytestmark = needs_tmux

PREFIX, SHIFT_TAB, PAGE_UP, ESCAPE = b"\x02", b"\x1b[Z", b"\x1b[5~", b"\x1b"
LOCKED, SHARED = "t: take over | Esc: interrupt", "the keyboard is yours"


@pytest.fixture
def tmux(home):
    def run(*words, server="claude-tmux"):
        command = ["tmux", "-L", server, *words]
        return subprocess.run(command, env=home.env, capture_output=True, text=True).stdout.strip()

    return run


@pytest.fixture
def watch(jobs, person):
    """Starts a run, and attaches with the command that it prints."""

    def start(*args):
        process = jobs.start(*args, bufsize=0)
        command = process.stderr.readline().decode().partition("watch this run: ")[2]
        assert "tmux -L claude-tmux attach -t " in command
        return process, person("env", *shlex.split(command), TMUX_TMPDIR="")

    return start


@pytest.fixture
def attach(claude_tmux, person):
    return lambda *name, **env: person(*claude_tmux.argv, "--attach", *name, **env)


def answer(watcher, keys, until):
    """A dialog ignores keys at first, as a person would find."""
    while not until.wait(0.5):
        watcher.type(keys)


def test_a_watcher_changes_nothing(api, home, attach, watch, go_on):
    api.script(Reply(Pause(go_on), write("a.txt")), "Done.")
    process, watcher = watch("the real prompt" + "\nline" * 50, "--watch")
    watcher.see("esc to interrupt")
    watcher.type(SHIFT_TAB + b"another prompt\r\x1b[200~pasted\r\x1b[201~\x1b[<0;5;5M\x03\x04\x1a")
    watcher.type(PREFIX + b"xy" + PREFIX + b"&y" + PREFIX + b"c" + PREFIX + b":kill-server\r")
    watcher.detach()
    watcher = attach()
    watcher.see(LOCKED)
    watcher.type(PAGE_UP)
    watcher.see("/")
    go_on.set()
    done = finish(process)
    assert (done.code, done.stdout, done.stderr) == (0, "Done.\n", "")
    assert len(api.requests) == 2
    assert "another prompt" not in str(api.requests)
    assert not (home.project / "a.txt").exists()


def test_a_reply_shows_as_it_streams_and_escape_is_an_error(api, jobs, attach, go_on):
    api.script(Cut("marker-partial\nmore", Pause(go_on)))
    process = jobs.start("go")
    api.wait_for_requests(1)
    watcher = attach()
    watcher.see("marker-partial")
    watcher.type(ESCAPE)
    done = finish(process)
    assert (done.code, done.stdout, "interrupted" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    "flags", [[], ["--backend=tmux", "--safe-mode"]], ids=["relay", "transcript"]
)
def test_any_run_can_be_attached_to(api, home, each_way, attach, tmux, flags):
    api.script(Reply("marker-earlier", bash("until [ -e go ]; do sleep 0.02; done")), "Done.")
    name = "#{pid} #(touch ran) #[fg=red]%Y ##;"
    call = each_way.start(
        "go", f"--name={name}", "--allowedTools=Bash", *flags, env={"K": "hunter2"}
    )
    each_way.until(tool=...)
    assert bool(tmux("list-sessions")) == bool(flags)
    watcher = attach(name)
    watcher.see("marker-earlier")
    watcher.see(f" {name} | running 0:")
    watcher.see("| Bash(until [ -e go ]")
    server = psutil.Process(int(tmux("display-message", "-p", "#{pid}")))
    for process in (server, *server.children()):
        assert "hunter2" not in f"{process.cmdline()} {process.environ()}"

    tmux("kill-server")
    each_way.until(watchable=False)
    attach(name).see("marker-earlier")
    home.write("go", "")
    assert finish(call).stdout == "Done.\n"
    assert list(home.root.rglob("ran")) == []


@pytest.mark.slow
def test_a_screen_whose_start_has_left_the_scrollback_is_drawn_again(api, jobs, attach, go_on):
    lines = "".join(f"line {number} {'é' * 90}\n" for number in range(2000))
    api.script(Reply(f"{lines}marker-last", write("a")), Reply(Pause(go_on), "OK"))
    jobs.detach("go", "--size=130x43")  # which attaching will not change
    api.wait_for_requests(2)
    watcher = attach()
    for text in ("marker-last", "manual mode on", " | running "):
        watcher.see(text)


def test_several_runs_open_a_chooser(api, jobs, attach, go_on):
    api.default = lambda request: Reply(f"marker-{request.prompt}", Pause(go_on))
    jobs.detach("one", "--name=first")
    jobs.detach("two", "--name=second")
    watcher = attach()
    for text in ("first | running", "second | running", "marker-two"):  # the last is its preview
        watcher.see(text)
    watcher.type(b"\x1b[B\r")
    watcher.see(" first | running 0:")
    jobs.detach("three", "--name=third")
    watcher.type(PREFIX + b"s")
    watcher.see("third | running")


def test_the_hints_inside_the_users_own_tmux(api, home, claude_tmux, cold, person, tmux, go_on):
    api.default = Reply(Pause(go_on), "OK")
    cold.detach("go")
    command = shlex.join([*claude_tmux.argv, "--attach"])
    for prefix, hint in (("C-b", " C-b C-b then d"), ("C-a", "\n C-b then d")):
        settings = home.write("tmux.conf", f"set -g prefix {prefix}")
        user = person("tmux", "-L", prefix, "-f", settings, "new-session", command)
        user.see(hint)
        tmux("kill-server", server=prefix)


def test_a_small_window_sees_the_question_and_answers_it(api, home, watch):
    answered = threading.Event()
    api.script(write("a.txt", "line\n" * 60), lambda request: answered.set() or "Done.")
    process, watcher = watch("go", "--ask", "-o", "json")
    assert b"waiting for you (allow Write(" in process.stderr.readline()
    watcher.see(SHARED)
    watcher.resize(60, 14)
    watcher.see("Do you want to")
    answer(watcher, b"\r", answered)
    result = finish(process).result
    assert (result["result"], result["permission_denials"]) == ("Done.", [])
    assert (home.project / "a.txt").exists()


def test_a_question_that_is_answered_on_the_screen_is_closed(api, jobs, watch, go_on):
    answered = threading.Event()
    api.script(colour_question(), lambda _: answered.set() or Reply(Pause(go_on), write("a")), "OK")
    process, watcher = watch("go", "--ask")
    watcher.see("Rust")
    answer(watcher, b"2", answered)
    jobs.until(state="running", question=None)
    go_on.set()
    watcher.see("allow Write(")
    watcher.type(PREFIX + b"n")
    assert finish(process).stdout == "OK\n"
    assert "Rust" in api.requests[1].tool_results[0]["content"]


def test_an_idle_pane_is_idle_and_takes_a_message(api, claude_tmux, warm, attach):
    api.default = lambda request: f"heard {len(request.prompt)}"
    claude_tmux("first", *warm.flags)
    run = warm.until(state="live")
    watcher = attach()
    watcher.see("withdrew")
    watcher.see_no("⋯", "esc to interrupt")
    text = 'it\'s "$HOME" #{pid} ; ~ %2 %% é'
    watcher.type(PREFIX + b"m")
    watcher.see("message: _")
    watcher.type(text.encode() + b"x\x7f\x1b[200~a\rb\x1b[201~\r")
    watcher.see(f"heard {len(text) + 3}")
    assert api.requests[1].prompt == f"{text}a\nb"
    assert warm.until(state="live").pid == run.pid


@pytest.mark.parametrize("leaving", [PREFIX + b"t", PREFIX + b"d", b"/exit"], ids=str)
def test_after_a_take_over_the_script_gets_the_last_result(api, home, jobs, attach, go_on, leaving):
    answered = threading.Event()
    script = write("a.txt"), lambda _: answered.set() or "As you asked."
    api.script(Reply(Pause(go_on), "never"), *script)
    call = jobs.start("go", "-o", "stream-json")
    api.wait_for_requests(1)
    user = attach()
    user.see(LOCKED)
    user.type(PREFIX + b"t")
    user.see(SHARED)
    user.type(ESCAPE)
    user.see_no("esc to interrupt")
    user.type(b"\x15my own")
    user.see("my own")
    user.type(b"\r")
    user.see("Do you want to")
    answer(user, b"\r", answered)
    user.see("As you asked.")
    user.see_no("esc to interrupt")
    assert call.poll() is None
    user.type(b"\x15" + leaving)
    if leaving == b"/exit":
        user.see("❯ /exit")
        user.type(b"\r")
    done = finish(call)
    results = [message["result"] for message in done.messages if message["type"] == "result"]
    assert (done.code, results) == (0, ["As you asked."])
    assert (home.project / "a.txt").exists()


def test_keep_leaves_an_ordinary_claude_code(api, home, claude_tmux, cold, attach):
    line = {"type": "command", "command": "echo marker-status"}
    home.write("~/.claude/settings.json", {"statusLine": line})
    teams = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "true"}
    assert claude_tmux("first", "--keep", env=teams).stdout == "OK\n"
    [run] = cold.listed()
    assert run["state"] == "kept"

    for flags in (["--resume", run["session_id"]], ["--continue", "--warm"]):
        refused = claude_tmux("the script's", *flags)
        assert (refused.code, f"open in the kept run {run['name']}" in refused.stderr) == (2, True)

    api.default = lambda request: write("a.txt") if request.prompt == "second" else "Fine"
    user = attach()
    user.see("marker-status")
    user.see(SHARED)
    names = "${CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING-on} $CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"
    user.type(f'!echo "[{names}]"'.encode())
    user.see("TEAMS]")
    user.type(b"\r")
    user.see("[on true]")
    user.see_no("esc to interrupt")
    user.type(b"second")
    user.see("second")
    user.type(b"\r")
    user.see("Do you want to")
    cold.until(state="waiting")
    assert "> second\n" in claude_tmux("--logs", run["name"]).stdout

    assert claude_tmux("--stop", run["name"]).code == claude_tmux("--stop", "all").code == 0
    assert_nothing_is_left(home)
    assert (cold.listed(), run_folders(home)) == ([], [])


def test_stop_all_ends_only_ours(api, home, claude_tmux, claude_p, cold, go_on):
    api.default = Reply(Pause(go_on), "OK")
    folder = home.project / "#{pid} $(x); \x1b[31m"
    folder.mkdir()
    stranger, plain = claude_p.start("not ours"), claude_tmux.start("plain")
    prompt = "#(touch ran)\x1b]0;x\x07 watched"
    watched = claude_tmux.start(prompt, "--watch", "-o", "json", cwd=folder)
    api.wait_for_requests(3)
    cold.until(prompt=prompt)
    assert "#{pid} $(x); ?[31m  #(touch ran)?]0;x? watched\n" in claude_tmux("--list").stdout
    assert claude_tmux("--stop", "nosuch").code == 2
    assert claude_tmux("--stop", "all").code == 0
    assert (finish(plain).code, finish(watched).result["is_error"]) == (1, True)
    go_on.set()
    assert finish(stranger).stdout == "OK\n"
    assert list(home.root.rglob("ran")) == []


def test_nothing_outlives_a_killed_command(api, home, jobs, watch, go_on):
    api.script(Reply(Pause(go_on), "OK"))
    process, watcher = watch("the prompt", "--keep")
    watcher.see("the prompt")
    process.send_signal(signal.SIGKILL)
    finish(process)
    watcher.wait()
    assert_nothing_is_left(home)
    until(lambda: not jobs.listed() and not run_folders(home))
