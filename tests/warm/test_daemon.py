"""The daemon is boring: one of it, bounded, private and quick to heal."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from support.marks import posix

import claude_tmux as package
from claude_tmux.host import wire
from claude_tmux.registry.processes import is_running
from claude_tmux.sockets import connect
from claude_tmux.testing import Command, Pause, Reply, finish

pytestmark = pytest.mark.slow


def address_file(home):
    (file,) = home.tmp.glob("claude-tmux*/warm*/address")
    return file


@posix  # Windows retries a lock once a second, so some of so many give up and run cold
def test_twenty_first_calls_start_one_daemon(warm):
    # The daemon refuses these without starting Claude Code, which keeps this quick.
    calls = [warm.start("hi", "--resume", "no such title", "--trace") for _ in range(20)]
    for done in map(finish, calls):
        assert (done.code, done.stderr.startswith("Error: --resume")) == (1, True)
    assert len(warm.daemons()) == 1


def test_callers_at_once_get_their_own_answers(warm, api):
    api.default = lambda request: f"re: {request.prompt}"
    for _ in range(2):
        calls = [warm.start(f"call {number}") for number in range(3)]
        assert [finish(call).stdout for call in calls] == [f"re: call {n}\n" for n in range(3)]


def test_list_and_stop(warm, claude_tmux):
    conversation = warm.ready()
    listed = json.loads(claude_tmux("--list", "-o", "json").stdout)
    assert [run["state"] for run in listed] == ["live", "spare"]
    assert listed[0]["session_id"] == conversation
    claude_tmux("--stop", "all")
    assert claude_tmux("--list", "-o", "json").stdout == "[]\n"
    assert not any(psutil.pid_exists(run["pid"]) for run in listed)
    warm.until(lambda: not warm.daemons())


def test_the_oldest_are_out_first(warm):
    limits = ("--warm-spares", "1", "--warm-conversations", "2")
    ids = [warm("hi", "--model", f"claude-{n}", *limits).id for n in range(3)]
    warm.until(lambda: [status.session_id for status in warm.statuses("live")] == ids[1:])
    warm.until(
        lambda: [c for c in warm.parked("spare") if c.started > warm.statuses("live")[1].started]
    )
    assert warm("hi", "--model", "claude-2", *limits).verdict == "hit: spare"
    assert warm("hi", "--model", "claude-0", *limits).verdict.startswith("miss")


def test_what_is_idle_ends_and_then_the_daemon(warm, api):
    conversation = warm("first", "--warm-idle", "1").id
    warm.until(lambda: not warm.daemons())
    assert warm.statuses("live") == warm.statuses("spare") == []
    assert warm("again", "--resume", conversation).verdict.startswith("miss")
    assert "first" in json.dumps(api.requests[-1].body["messages"])


def test_a_killed_daemon_heals(warm):
    warm.ready()
    warm.daemons()[0].kill()
    assert warm("hi").verdict == "miss: no spare is waiting"
    assert warm("more", "--continue").result["result"] == "OK"


@pytest.mark.parametrize("state", ["spare", "live"])
def test_a_killed_claude_code_heals(warm, api, state):
    conversation = warm.ready()
    api.script()
    psutil.Process(pid := warm.statuses(state)[0].pid).kill()
    warm.until(lambda: not is_running(pid))
    done = warm("again", *(("--resume", conversation) if state == "live" else ()))
    verdict = "hit: spare" if state == "live" else "miss"  # which loads the conversation
    assert (done.verdict.startswith(verdict), len(api.requests)) == (True, 1)


def test_an_upgrade_gets_a_new_daemon(warm, home):
    installed = shutil.copytree(Path(package.__file__).parent, home.root / "lib" / "claude_tmux")
    home.env["PYTHONPATH"] = str(installed.parent)
    warm.ready()
    with (installed / "__init__.py").open("a") as file:
        file.write("__version__ = '99'\n")
    assert warm("hi").verdict == "miss: no spare is waiting"
    assert len(warm.daemons()) == 2


def test_an_edit_to_an_editable_install_gets_a_new_daemon(warm, home):
    installed = shutil.copytree(Path(package.__file__).parent, home.root / "lib" / "claude_tmux")
    home.env["PYTHONPATH"] = str(installed.parent)
    warm.ready()
    source = installed / "rules" / "turn.py"
    source.write_text(source.read_text("utf-8").replace('"num_turns"', '"edited"'), "utf-8")
    assert "edited" in warm("hi").result
    warm.until(lambda: len(warm.daemons()) == 1)


@posix
def test_another_umask_gets_its_own_daemon(warm, home):
    warm.ready(umask=0o022)
    assert warm("hi", umask=0o077).verdict == "miss: no spare is waiting"
    assert len(warm.daemons()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="namespaces are Linux's")
def test_a_caller_in_another_namespace_is_refused_even_if_it_finds_the_daemon(warm, home):
    if subprocess.run(["sh", "-c", "unshare --uts true"]).returncode:
        pytest.skip("cannot make a namespace here")
    warm.ready()
    token, address = address_file(home).read_text().split()
    knock = (
        "from claude_tmux.sockets import connect; "
        f"daemon = connect({address!r}); daemon.send({token[: wire.HALF].encode()}); "
        f"daemon.send({wire.frame('call', {})}); print(daemon.recv(99)[-1:], daemon.recv(99))"
    )
    heard = Command(home, "unshare", "--uts", sys.executable, "-c", knock)()
    assert heard.stdout == f"{wire.UNWELCOME} b''\n"
    elsewhere = Command(home, "unshare", "--uts", *warm.command.argv)("hi", "--warm")
    assert (elsewhere.stdout, len(warm.daemons())) == ("OK\n", 2)


def test_a_caller_without_the_token_gets_nothing(warm, home):
    warm("hi")
    with contextlib.closing(connect(address_file(home).read_text().split(" ", 1)[1])) as stranger:
        stranger.sendall(b"0" * wire.HALF)
        assert stranger.recv(99) == b""
    if sys.platform != "win32":
        assert address_file(home).parent.stat().st_mode & 0o077 == 0


def test_whoever_took_a_dead_daemon_s_address_hears_no_call(warm, home):
    warm("hi")
    token, _ = (file := address_file(home)).read_text().split(" ", 1)
    on_windows = sys.platform == "win32"
    with socket.socket(socket.AF_INET if on_windows else socket.AF_UNIX) as impostor:
        impostor.bind(("127.0.0.1", 0) if on_windows else str(home.tmp / "impostor"))
        impostor.listen()
        name, real = impostor.getsockname(), file.read_text()
        file.write_text(f"{token} {f'127.0.0.1:{name[1]}' if on_windows else name}")
        client = warm.start("secret")
        with impostor.accept()[0] as connection:
            file.write_text(real)
            assert len(connection.recv(99)) == wire.HALF
            connection.sendall(b"0" * wire.HALF + wire.WELCOME)
            assert connection.recv(99) == b""
    assert finish(client).stdout == "OK\n"


def test_the_client_imports_nothing_slow(warm, home):
    warm("hi")
    done = warm("again", "--continue", env={"PYTHONPROFILEIMPORTTIME": "1"})
    after_us = done.stderr[done.stderr.index("claude_tmux") :]
    imported = {line.rpartition("|")[2].strip() for line in after_us.splitlines()}
    assert "claude_tmux.cli.client" in imported
    assert not imported & {"asyncio", "json", "msgspec", "re", "socket", "subprocess", "typing"}


@posix
def test_with_few_descriptors_it_evicts_and_then_calls_run_cold(api, home, warm):
    limited = ("/bin/sh", "-c", 'ulimit -n 72 && exec "$@"', "sh")
    warm.command.argv = (*limited, *warm.command.argv)
    for _ in range(4):
        warm("go")
    api.default = Reply(Pause(go_on := threading.Event()), "OK")
    calls = [warm.start("go", "--trace") for _ in range(4)]
    api.wait_for_requests(8)
    go_on.set()
    ended = [finish(call) for call in calls]
    assert [done.stdout for done in ended] == ["OK\n"] * 4
    assert sum("out of descriptors" in done.stderr for done in ended) == 2
