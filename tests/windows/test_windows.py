"""What only Windows asks of the command and the library. Elsewhere, run it with `.ci/wine`."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path
from unittest import mock

import psutil
import pytest
from support import mcp_server
from support.leftovers import assert_nothing_is_left, processes_of, run_folders

from claude_tmux import ClaudeAgentOptions, query, run
from claude_tmux.registry.status import live
from claude_tmux.testing import Command, Pause, Reply, finish

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

ID = "11111111-1111-4111-8111-111111111111"
TEXT = "naïve 日本語 🙂\nsecond line\x1a"  # in text mode, Windows would stop at the Ctrl-Z

# An MCP server that first starts a process which no console event reaches, and nobody waits for.
SERVER_WITH_A_STRAY = """
import runpy, subprocess, sys
stray = [sys.executable, "-c", "import time; time.sleep(600)", "marker-stray"]
streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
subprocess.Popen(stray, creationflags=subprocess.DETACHED_PROCESS, **streams)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
# Only a process on the same console can raise Ctrl-C there.
PRESS_CTRL_C = """
import ctypes, sys
kernel32 = ctypes.windll.kernel32
kernel32.FreeConsole()
assert kernel32.AttachConsole(int(sys.argv[1]))
kernel32.SetConsoleCtrlHandler(None, True)
assert kernel32.GenerateConsoleCtrlEvent(0, 0)
"""


@pytest.fixture
def claude_tmux(home):
    """Through pip's launcher, which puts what it starts in a job of its own."""
    return Command(home, os.path.join(sysconfig.get_path("scripts"), "claude-tmux.exe"))


def echo(request):
    return request.prompt


def test_text_is_utf8_with_bare_newlines_whatever_the_code_page(api, claude_tmux):
    api.default = echo
    done = claude_tmux("é🙂", stdin=TEXT, env={"PYTHONIOENCODING": "cp437", "PYTHONUTF8": "0"})
    assert (done.stdout, done.stderr) == (f"é🙂\n{TEXT}\n", "")
    assert claude_tmux("go", "--cwd", "日本").stderr.endswith("日本: there is no such folder\n")


def test_npms_shim_in_a_path_that_cmd_would_mangle(api, home, claude_tmux, claude_path):
    folder = home.root / "Zoë 項目 & %PATH%"
    for name in ("bin", "temp", "config"):
        (folder / name).mkdir(parents=True)
    shutil.copy(claude_path, folder / "bin" / "claude.exe")
    shutil.copy(home.config, folder / "config")
    (folder / "claude.cmd").write_text('@"%dp0%\\bin\\claude.exe"   %*\n')
    env = {
        "CLAUDE_TMUX_CLAUDE_PATH": "",
        "PATH": f"{folder};{home.env['PATH']}",
        "TEMP": str(folder / "temp"),
        "CLAUDE_CONFIG_DIR": str(folder / "config"),
    }
    project = home.project / "ü 🙂"
    project.mkdir()
    started = []

    def note_the_program(request):
        started.extend(psutil.Process(card.pid).exe() for card in live(env))
        return "OK"

    api.script(note_the_program)
    model = 'a"%PATH%"&b'
    assert claude_tmux("first", "--model", model, env=env, cwd=project).stdout == "OK\n"
    assert (started, api.requests[0].body["model"]) == ([str(folder / "bin/claude.exe")], model)
    assert claude_tmux("again", "--continue", env=env, cwd=project).stdout == "OK\n"
    assert '"first"' in json.dumps(api.requests[-1].body["messages"])


def test_the_library(api, home, monkeypatch):
    async def ask():
        options = ClaudeAgentOptions(resume=first.session_id)
        return [message async for message in query(prompt="again", options=options)]

    api.default = echo
    monkeypatch.chdir(home.project)
    with mock.patch.dict(os.environ, home.env, clear=True):
        first = run(TEXT)
        last = asyncio.run(ask())[-1]
    assert (first.result, last.result, last.session_id) == (TEXT, "again", first.session_id)


def test_a_caller_without_the_token_gets_nothing_from_the_relay(api, home, claude_tmux):
    go_on = threading.Event()
    api.script(Reply(Pause(go_on), "OK"))
    process = claude_tmux.start("go")
    api.wait_for_requests()
    [card] = live(home.env)
    host = psutil.Process(card.pid).parent().parent()  # past the console's supervisor
    listening = {c.laddr for c in host.net_connections() if c.status == psutil.CONN_LISTEN}
    endpoint = Path(card.path, "endpoint").read_text()
    [address] = {each for each in listening if not endpoint.endswith(f":{each.port}")}
    with socket.create_connection((listening - {address}).pop()) as visitor:
        visitor.sendall(b"0" * 16)
        assert visitor.recv(17) == b""

    def answer(header):
        with socket.create_connection(address) as caller:
            caller.sendall(f"POST /events/9999 HTTP/1.1\r\nHost: x\r\n{header}\r\n\r\n".encode())
            return caller.recv(12)

    refusals = [answer(header) for header in ("Other: 1", "Token:", f"Token: {'0' * 32}")]
    go_on.set()
    assert finish(process).stdout == "OK\n"
    assert (address.ip, refusals) == ("127.0.0.1", [b""] * 3)


@pytest.mark.parametrize(("how", "code"), [("ctrl-c", 130), ("kill", 1), ("stop", 1)])
def test_ending_a_run_saves_it_and_ends_the_tree(api, home, claude_tmux, how, code):
    server = {"command": sys.executable, "args": ["-c", SERVER_WITH_A_STRAY, mcp_server.__file__]}
    flags = ["--session-id", ID, "--mcp-config", json.dumps({"mcpServers": {"own": server}})]
    api.script(Reply(Pause(600)))
    host = claude_tmux.start("marker-prompt", *flags, creationflags=subprocess.CREATE_NEW_CONSOLE)
    api.wait_for_requests()
    assert any(process.cmdline()[-1] == "marker-stray" for process in processes_of(home))

    if how == "ctrl-c":
        assert Command(home, sys.executable, "-c", PRESS_CTRL_C)(str(host.pid)).code == 0
    elif how == "kill":
        host.kill()
    else:
        [listed] = json.loads(claude_tmux("--list", "-o", "json").stdout)
        assert (listed["session_id"], listed["prompt"]) == (ID, "marker-prompt")
        assert claude_tmux("--stop", listed["name"]).code == 0
    done = finish(host)
    assert (done.code, done.stdout) == (code, ""), done.stderr
    assert_nothing_is_left(home)

    [transcript] = home.path.rglob(f"{ID}.jsonl")
    if how != "kill":  # the console dies with its host, and leaves no time for a gentle exit
        assert b'"cost-state"' in transcript.read_bytes()
    assert claude_tmux("again", "--resume", ID).stdout == "OK\n"
    assert "marker-prompt" in json.dumps(api.requests[-1].body)
    assert (claude_tmux("--list", "-o", "json").stdout, run_folders(home)) == ("[]\n", [])


def test_the_daemon_outlives_the_launcher_that_started_it(claude_tmux):
    try:
        first = claude_tmux("one", "--warm", "-o", "json").result
        second = claude_tmux("two", "--warm", "--trace", "--resume", first["session_id"])
    finally:
        claude_tmux("--stop", "all")
    assert second.stdout == "OK\n"
    assert "hit: " in second.stderr


def test_an_untrusted_folder_gets_as_far_as_the_question(api, home, claude_tmux):
    done = claude_tmux("go", "--allowedTools=Read", cwd=home.tmp)
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert f"trust the folder {home.tmp}: pass --trust" in done.stderr


def test_a_timeout_before_claude_code_can_hear_ctrl_c(api, home, claude_tmux):
    done = claude_tmux("go", "--timeout", "0.001")
    assert (done.code, done.stdout, api.requests, run_folders(home)) == (124, "", [], [])


@pytest.mark.parametrize("flag", ["--watch", "--keep", "--backend=tmux", "--attach"])
def test_tmux_needs_wsl(api, claude_tmux, flag):
    done = claude_tmux(flag, stdin="go")
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "WSL" in done.stderr


def test_with_no_plugins_only_an_argument_can_be_the_prompt(api, claude_tmux):
    done = claude_tmux("--bare", stdin="go")
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "Windows" in done.stderr
