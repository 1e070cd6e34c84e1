"""Unattended, we must never hang, never pass off a broken run as a success, and leave nothing."""

import contextlib
import json
import os
import signal
import socket
import sys
import threading

import psutil
import pytest
from support.leftovers import assert_nothing_is_left, run_folders
from support.marks import posix, quick
from support.mounts import after_mounting
from support.polling import until
from support.steps import ENDLESS_CONTEXT, agent, bash, hooks

from claude_tmux.registry.processes import is_running
from claude_tmux.registry.status import live
from claude_tmux.testing import Cut, Pause, Reply, Thinking, ToolUse, finish

ID = "11111111-1111-4111-8111-111111111111"
FOREVER = Pause(600)
SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"]


@pytest.fixture
def caught(api, home, claude_tmux):
    """Starts a run, and returns once it has reached a moment that it will not get past."""

    def start(moment, *args):
        fifo = home.project / "reached"
        os.mkfifo(fifo)
        stall = "echo >reached; sleep 600"
        if moment == "start-up":
            home.write(".claude/settings.json", hooks(SessionStart=stall))
        api.script(bash(stall) if moment == "mid-tool" else Reply("partial", FOREVER))
        flags = ("--session-id", ID, "--allowedTools=Bash", "-o", "stream-json")
        process = claude_tmux.start("marker-prompt", *flags, *args, bufsize=0)
        if moment == "mid-stream":
            assert any(b"partial" in line for line in process.stdout)
        else:
            fifo.read_bytes()
        home.write(".claude/settings.json", {})
        return process

    return start


def claude_of(claude_tmux):
    [run] = json.loads(claude_tmux("--list", "-o", "json").stdout)
    return run["pid"]


@posix
@pytest.mark.parametrize("moment", quick("mid-tool", others=["start-up", "mid-stream"]))
@pytest.mark.parametrize("name", quick("SIGTERM", "SIGKILL", others=SIGNALS))
@pytest.mark.parametrize("victim", ["us", "claude"])
def test_a_signal(api, home, claude_tmux, backend, caught, victim, name, moment):
    number = getattr(signal, name)
    process = caught(moment)
    os.kill(process.pid if victim == "us" else claude_of(claude_tmux), number)
    done = finish(process)

    if victim == "us":
        assert done.code == (-number if name == "SIGKILL" else 128 + number)
    else:
        assert done.code in ((1, 2) if moment == "start-up" else (1,))
    results = [message for message in done.messages if message["type"] == "result"]
    unreported = done.code in (2, -signal.SIGKILL)
    assert [result["is_error"] for result in results] == ([] if unreported else [True])
    assert "Traceback" not in done.stderr
    assert_nothing_is_left(home)

    # A killed Claude Code has saved only what its timer had got to.
    if moment != "start-up" and (victim, name) != ("claude", "SIGKILL"):
        assert claude_tmux("again", "--resume", ID).stdout == "OK\n"
        assert "marker-prompt" in json.dumps(api.requests[-1].body)
    claude_tmux("--list")
    assert run_folders(home) == []


@posix
def test_an_ignored_signal_stays_ignored(api, claude_tmux):
    go_on = threading.Event()
    api.script(Reply(Pause(go_on), "OK"))
    claude_tmux.argv = ("nohup", *claude_tmux.argv)
    process = claude_tmux.start("go")
    api.wait_for_requests()
    process.send_signal(signal.SIGHUP)
    go_on.set()
    assert finish(process).stdout == "OK\n"


@posix
def test_a_timeout_names_the_tool(api, claude_tmux, backend):
    api.script(bash("sleep 601 & wait"))
    done = claude_tmux("go", "--allowedTools=Bash", "--timeout=5", "--session-id", ID, "-o", "json")
    assert (done.code, done.result["is_error"]) == (124, True)
    assert f"in conversation {ID}, while running Bash(sleep 601 & wait)" in done.stderr


def test_a_timeout_shows_the_screen(api, claude_tmux):
    api.script(Reply(FOREVER))
    done = claude_tmux("marker-prompt", "--timeout", "8" if sys.platform == "win32" else "4")
    assert (done.code, done.stdout) == (124, "")
    expected = "\n  | " if sys.platform == "win32" else "marker-prompt"  # Wine garbles redraws
    assert expected in done.stderr.partition("The screen showed:")[2]
    assert claude_tmux("again", "--continue").code == 0
    assert "marker-prompt" in json.dumps(api.requests[-1].body)


@posix
@pytest.mark.parametrize("how", ["SIGINT", "--timeout", "--stop"])
def test_a_run_that_is_ended_reports_what_it_spent(api, claude_tmux, how):
    api.script(bash("ls"), Reply(FOREVER))
    process = claude_tmux.start(
        "go", "-o", "json", *(["--timeout=4"] if how == "--timeout" else [])
    )
    api.wait_for_requests(2)
    if how == "SIGINT":
        process.send_signal(signal.SIGINT)
    elif how == "--stop":
        claude_tmux("--stop", "all")
    result = finish(process).result
    assert (result["is_error"], result["usage"]["input_tokens"]) == (True, 100)
    assert result["total_cost_usd"] == sum(m["costUSD"] for m in result["modelUsage"].values()) > 0


@pytest.mark.parametrize(("cuts", "code", "requests"), [(1, 0, 2), (9, 1, 4)])
def test_a_stream_that_is_cut_in_mid_text(api, claude_p, claude_tmux, cuts, code, requests):
    texts = []
    for command in (claude_p, claude_tmux):
        api.script(*[Reply(Thinking("hm"), Pause(0.3), Cut("The ans"))] * cuts, "The answer.")
        done = command("go", "--output-format", "json")
        assert (done.code, len(api.requests), done.result["num_turns"]) == (
            code,
            requests,
            requests,
        )
        texts.append(done.result["result"])
    assert texts[0] == texts[1]


def test_a_forked_skill_that_the_budget_cuts_off(api, home, claude_tmux):
    """Print mode lets a fork spend without end."""
    home.write(".claude/skills/dig/SKILL.md", "---\ndescription: Digs\ncontext: fork\n---\nDig.")
    api.default = ToolUse("Read", {"file_path": "nothing"})
    done = claude_tmux("/dig", "--max-budget-usd=0.001", "-o", "json")
    assert (done.code, done.result["subtype"], len(api.requests)) == (1, "error_max_budget_usd", 2)


def test_a_closed_stdout_stops_the_run(api, claude_tmux):
    api.script(Reply("some", FOREVER))
    process = claude_tmux.start("go", "-o", "stream-json")
    process.stdout.close()
    assert process.wait() == 141
    with process.stderr:
        assert process.stderr.read() == b"claude-tmux: stdout was closed\n"


@posix
@pytest.mark.parametrize("blocking", [True, False])
def test_a_slow_reader_holds_up_nothing_and_loses_nothing(api, claude_tmux, blocking):
    long = "word " * 100_000
    api.script(Reply(long, bash("echo hi")), "Done.")
    reader, writer = os.pipe()
    os.set_blocking(writer, blocking)
    process = claude_tmux.start("go", "-o", "stream-json", stdout=writer)
    os.close(writer)
    api.wait_for_requests(2)
    with open(reader, "rb") as output:
        messages = [json.loads(line) for line in output]
    assert finish(process).code == 0
    assert (messages[1]["message"]["content"][0]["text"], messages[-1]["result"]) == (long, "Done.")


@posix
def test_a_reader_that_never_reads_does_not_defeat_the_timeout(api, claude_tmux):
    api.script("word " * 100_000)
    with claude_tmux.start("go", "--timeout", "4") as process:
        assert process.wait() == 124


def test_an_open_and_silent_stdin(api, claude_tmux):
    reader, writer = os.pipe()
    with open(reader), open(writer):
        done = finish(claude_tmux.start("go", stdin=reader))
    assert done.stdout == "OK\n"
    assert done.stderr.startswith("Warning: no stdin data received in 3s")


@posix
def test_closed_streams(home, claude_tmux, backend):
    claude_tmux.argv = ("sh", "-c", 'exec "$@" <&- 2>&-', "sh", *claude_tmux.argv)
    assert claude_tmux("go", "--trace").stdout == "OK\n"


@posix
@posix
def test_no_stdout_at_all(claude_tmux):
    claude_tmux.argv = ("sh", "-c", 'exec "$@" >&-', "sh", *claude_tmux.argv)
    done = claude_tmux("go")
    assert (done.code, done.stderr.count("cannot write to stdout")) == (2, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_a_full_disk(claude_tmux, backend):
    with open("/dev/full", "wb") as full:
        done = claude_tmux("go", stdout=full)
    assert (done.code, done.stderr.count("No space left on device")) == (2, 1)
    assert claude_tmux("go", "--raw-log", "/dev/full").stdout == "OK\n"


def test_a_full_folder_for_runs(api, home, claude_tmux):
    full = f'mount -t tmpfs -o size=4k none "{home.tmp}" && head -c 4096 /dev/zero >"{home.tmp}/x"'
    claude_tmux.argv = (*after_mounting(full), *claude_tmux.argv)
    done = claude_tmux("go")
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "No space left on device" in done.stderr


def test_a_read_only_temporary_folder(home, claude_tmux, backend):
    folder = home.root / "read-only"
    folder.mkdir()
    claude_tmux.argv = (*after_mounting(f'mount -t tmpfs -o ro none "{folder}"'), *claude_tmux.argv)
    env = {"TMPDIR": str(folder), "CLAUDE_CODE_TMPDIR": str(home.tmp)}
    assert claude_tmux("go", env=env).stdout == "OK\n"


@posix
def test_a_very_long_temporary_folder(home, claude_tmux, backend):
    folder = home.tmp / ("x" * 200)
    folder.mkdir()
    env = dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR"), str(folder))
    assert claude_tmux("go", env=env).stdout == "OK\n"


@posix
@pytest.mark.parametrize(
    "locale", [{}, {"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}], ids=str
)
def test_the_bare_environment_of_cron(api, home, claude_tmux, backend, locale):
    kept = ("HOME", "TMUX_TMPDIR", "ANTHROPIC_", "CLAUDE_")
    home.env = {k: v for k, v in home.env.items() if k.startswith(kept)} | locale
    home.env["PATH"] = home.env.get("PATH", os.environ["PATH"] if backend == "tmux" else os.defpath)
    api.default = lambda request: request.prompt
    folder = home.project / "é"
    folder.mkdir()
    done = claude_tmux("é🙂", "--system-prompt", "ü", "-o", "json", stdin="日本", cwd=folder)
    assert done.result["result"] == "é🙂\n日本"
    assert api.requests[0].body["system"][-1]["text"] == "ü"


def test_no_proxy_sees_the_relay(api, home, claude_tmux):
    """The stand-in goes by another name, so that only it is exempt."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url)
        env |= dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost")
        home.write("~/.claude/settings.json", {"env": env})
        env["ANTHROPIC_BASE_URL"] = api.url.replace("127.0.0.1", "localhost")
        assert claude_tmux("go", env=env).stdout == "OK\n"
        proxy.setblocking(False)
        seen = b""
        with contextlib.suppress(BlockingIOError):
            while True:  # Claude Code's own attempts to reach Anthropic
                with proxy.accept()[0] as connection:
                    seen += connection.recv(4096)
    assert b"127.0.0.1" not in seen and b"relay" not in seen


@posix
def test_a_call_from_inside_claude_code(api, claude_tmux, claude_p, backend):
    inner = " ".join([*claude_tmux.argv, "inner --session-id", ID, "</dev/null"])
    for outer in (claude_p, claude_tmux):
        api.script(bash(inner), "marker-inner")
        assert outer("outer", "--allowedTools=Bash").stdout == "OK\n"
        assert api.requests[2].tool_results[0]["content"] == "marker-inner"
        inner = inner.replace("--session-id", "--resume")


@posix
def test_the_relay_serves_no_command_that_claude_code_runs(api, home, claude_tmux):
    """Even one that has the token, which Claude Code's own environment shows."""
    script = """
import psutil, socket
claude = next(p for p in psutil.Process().parents() if "--plugin-dir" in str(p.cmdline()[1:4]))
token, path = claude.environ()["CLAUDE_TMUX_RELAY"].split(" ", 1)
with socket.socket(socket.AF_UNIX) as relay:
    relay.connect(path)
    head = f"POST /events/9999 HTTP/1.1\\r\\nHost:\\r\\nToken: {token}\\r\\n\\r\\n"
    try:
        relay.sendall(head.encode())
        print("answered" if relay.recv(99) else "refused")
    except ConnectionError:
        print("refused")
"""
    home.write("intrude.py", script)
    api.script(bash(f"{sys.executable} intrude.py"))
    assert claude_tmux("go", "--allowedTools=Bash").stdout == "OK\n"
    assert api.requests[1].tool_results[0]["content"] == "refused"


@pytest.mark.matrix
def test_a_reply_and_a_tool_result_larger_than_the_relays_bodies(api, home, claude_tmux):
    large = "é🙂 a line of text\n" * 300_000
    api.script(ToolUse("Write", {"file_path": "big.txt", "content": large}), large)
    done = claude_tmux("go", "--allowedTools=Write", "-o", "stream-json", env=ENDLESS_CONTEXT)
    [written] = [m["tool_use_result"] for m in done.messages if "tool_use_result" in m]
    assert (written["content"] == large, done.result["result"] == large) == (True, True)


@pytest.mark.parametrize("link", [[], pytest.param(["--safe-mode"], marks=posix)], ids=str)
def test_half_a_surrogate_pair(api, claude_tmux, link):
    api.script(ToolUse("Read", {"file_path": "\ud83d"}), "a\ud83db \\ud83d 🙂")
    done = claude_tmux("go", "-o", "stream-json", *link)
    assert done.result["result"] == "a\ufffdb \\ud83d 🙂"


@posix
def test_a_tool_that_prints_invalid_utf8(api, claude_tmux):
    api.script(bash(r"printf 'a\377b'"))
    done = claude_tmux("go", "--allowedTools=Bash", "-o", "stream-json")
    assert done.messages[2]["message"]["content"][0]["content"] == "a\ufffdb"


@posix
def test_a_subagents_own_background_shell(api, claude_tmux, claude_p):
    outputs = []
    for command in (claude_p, claude_tmux):
        api.script(agent("look"), bash("sleep 2", run_in_background=True), "Started.", "Done.")
        outputs.append(command("go", "--allowedTools=Bash").stdout)
    assert outputs[0] == outputs[1]


@posix
def test_the_shell_of_a_background_agent_ends_with_it(api, claude_tmux):
    main_loop_has_stopped = threading.Event()

    def reply(request):
        first = request.body["messages"][0]["content"][-1]["text"]
        if len([m for m in request.body["messages"] if m["role"] == "user"]) == 1:
            return (
                agent("look", True) if first == "go" else bash("sleep 600", run_in_background=True)
            )
        if first == "go":
            return Reply(Pause(1), "Waiting.")
        main_loop_has_stopped.wait(60)
        return ToolUse("TaskStop", {"task_id": task_in(request)}) if task_in(request) else "Found."

    api.default = reply
    process = claude_tmux.start("go", "--allowedTools=Bash", bufsize=0)
    assert process.stdout.readline() == b"Waiting.\n"
    main_loop_has_stopped.set()
    assert finish(process).stdout == "\nWaiting.\n"


def task_in(request):
    return str(request.tool_results).partition("with ID: ")[2].partition(".")[0]


@posix
def test_a_stopped_background_shell_is_not_waited_for(api, claude_tmux):
    def stop(request):
        return ToolUse("TaskStop", {"task_id": task_in(request)})

    api.script(bash("sleep 600", run_in_background=True), stop, "Stopped.")
    assert claude_tmux("go", "--allowedTools=Bash").stdout == "Stopped.\n"


@posix
def test_a_monitor_is_waited_for(api, claude_tmux):
    watch = {"description": "x", "command": "sleep 1; echo marker-tick", "timeout_ms": 60_000}
    api.script(ToolUse("Monitor", watch), "Watching.")
    assert claude_tmux("go", "--allowedTools=Monitor,Bash").stdout.startswith("Watching.\n\nOK\n")
    assert "marker-tick" in json.dumps(api.requests[-1].body)


@pytest.mark.parametrize("key", ["enter", "ctrl+x", "ctrl+x ctrl+s"])
def test_a_key_that_is_bound_to_something_else(api, home, claude_tmux, key):
    rebound = [{"context": "Chat", "bindings": {key: "chat:newline", "ctrl+y": "chat:submit"}}]
    home.write("~/.claude/keybindings.json", {"bindings": rebound})
    assert claude_tmux("go").stdout == "OK\n"
    assert api.requests[0].prompt == "go"


@posix
def test_a_terminal_gets_one_status_line(api, claude_tmux, person):
    api.script(bash("read go <gate"), "Done.")
    gate = claude_tmux.home.project / "gate"
    os.mkfifo(gate)
    user = person(*claude_tmux.argv, "go", "--allowedTools=Bash")
    user.see(" Bash(read go <gate)")
    assert user.screen.startswith("0:") and "\n" not in user.screen
    gate.write_text("\n")
    assert (user.wait(), user.screen) == (0, "Done.")


def test_a_pipe_gets_no_status_line(api, claude_tmux):
    api.script(Reply(Pause(3), "OK"))
    assert claude_tmux("go").stderr == ""


@posix
@pytest.mark.slow
def test_a_tool_whose_environment_is_hidden_ends_with_a_killed_claude_code(api, home, claude_tmux):
    """macOS hides that of its own programs."""
    api.script(bash("exec env -i sh -c 'echo $$ >pid; sleep 3; touch late; exec sleep 600'"))
    process = claude_tmux.start("go", "--allowedTools=Bash")
    until((home.project / "late").exists)
    tool = psutil.Process(int((home.project / "pid").read_text()))
    os.kill(live(home.env)[0].pid, signal.SIGKILL)
    assert finish(process).code == 1
    until(lambda: not is_running(tool.pid))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["setting", "switch"])
def test_limits_hold_when_plugins_go_off_in_mid_run(api, home, claude_tmux, how):
    def switch_off(request):
        if how == "setting":
            home.write("~/.claude/settings.json", {"disableAllHooks": True})
        else:
            home.switch_plugins_off()
        return Reply(Pause(3), bash("touch made"))  # in which Claude Code reads its files again

    api.script(switch_off, *[bash("touch made")] * 2)
    done = claude_tmux("go", "--max-turns=2", "--timeout=30")
    assert (done.code, len(api.requests) <= 2) == (1, True)
    assert not (home.project / "made").exists()
