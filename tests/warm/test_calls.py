"""What the cold command does, warm: its input, output, limits and faults."""

import asyncio
import json
import os
import signal
import subprocess
import threading

import psutil
import pytest
from support.marks import needs_tmux, posix, quick
from support.person import Person
from support.steps import bash

from claude_tmux.argv import parse
from claude_tmux.errors import RunTimeoutError
from claude_tmux.host.remote import call
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.prompt import user_message
from claude_tmux.testing import Failure, Pause, Reply, finish

FOREVER = Reply(Pause(600), "late")
STREAM = ("-o", "stream-json", "--verbose")
BASH = ("--allowedTools", "Bash")


def test_stdin_mentions_and_the_variable(warm, claude_tmux, api, home):
    home.write("notes.txt", "the secret is plum")
    warm.ready()
    body = "é\r\n" * 400_000
    done = claude_tmux("see @notes.txt", "--trace", stdin=body, env={"CLAUDE_TMUX_WARM": "1"})
    assert (done.code, done.stdout, "hit: spare" in done.stderr) == (0, "OK\n", True)
    request = json.dumps(api.requests[-1].body)
    assert "the secret is plum" in request
    assert json.dumps("see @notes.txt\n" + body)[1:-1] in request


@pytest.mark.parametrize(
    ("args", "step"),
    [
        ((), "OK"),
        (("hi",), Failure(400)),
        (("hi", "--max-turns", "1"), bash("echo")),
        (("hi", "--settings", "missing.json"), "OK"),
        (("hi", "--resume", "no such title"), "OK"),
    ],
)
def test_errors_are_the_cold_command_s(warm, claude_tmux, api, args, step):
    api.default = step
    cold = claude_tmux(*args)
    assert cold.code == 1
    assert claude_tmux(*args, "--warm") == cold


def test_streams(warm, claude_tmux):
    flags = (*STREAM, "--input-format", "stream-json")
    two = "".join(json.dumps(user_message(text)) + "\n" for text in ("one", "two"))
    cold = claude_tmux(*flags, stdin=two)
    claude_tmux(*flags, "--warm", stdin=two)
    warm.parked("spare")
    done = claude_tmux(*flags, "--warm", "--trace", stdin=two)
    assert "hit: spare" in done.stderr
    assert [m["type"] for m in done.messages] == [m["type"] for m in cold.messages]
    varying = dict.fromkeys(("uuid", "session_id", "written_at"))
    assert done.messages[0] | varying == cold.messages[0] | varying


def test_timeout(warm, api):
    resume = ("--resume", warm.ready())
    api.script(FOREVER)
    done = finish(warm.start("slow", *resume, "--timeout", "1", "-o", "json"))
    assert (done.code, done.result["is_error"]) == (124, True)
    assert f"timed out after 1 s in conversation {resume[1]}" in done.stderr
    assert warm("again", *resume).result["result"] == "OK"


@posix
@pytest.mark.parametrize("name", quick("SIGTERM", "SIGKILL", others=["SIGINT", "SIGHUP"]))
@pytest.mark.parametrize("victim", ["client", "daemon", "claude"])
def test_a_signal_in_mid_tool_stops_everything_and_runs_nothing_twice(
    warm, api, home, victim, name
):
    resume, number = ("--resume", warm.ready(*BASH)), getattr(signal, name)
    (status,) = warm.statuses("live")
    os.mkfifo(pipe := home.project / "pipe")
    api.script(bash("exec sleep 600 > pipe"))
    client = warm.start("work", *resume, "-o", "json", *BASH)
    with pipe.open() as tool:
        pids = {"client": client.pid, "daemon": warm.daemons()[0].pid, "claude": status.pid}
        os.kill(pids[victim], number)
        assert tool.read() == "", "the tool has ended"
    done = finish(client)
    if (victim, name) != ("client", "SIGKILL"):
        assert done.code == (128 + number if victim == "client" else 1)
        assert done.result["is_error"]
    assert sum(request.prompt == "work" for request in api.requests) == 1
    assert warm("again", *resume, *BASH).result["result"] == "OK"


@posix
def test_a_signal_while_waiting_for_its_turn_spares_the_call_ahead(warm, api):
    resume, go_on = ("--resume", warm.ready()), threading.Event()
    api.script(Reply(Pause(go_on), "done"))
    ahead = warm.start("ahead", *resume)
    api.wait_for_requests()
    behind = warm.start("behind", *resume, stdin=subprocess.PIPE)
    behind.stdin.write(b"x" * 1_000_000)  # more than a pipe holds: it is reading, so it has called
    behind.terminate()
    assert finish(behind).code == 128 + signal.SIGTERM
    go_on.set()
    assert finish(ahead).stdout == "done\n"


@posix
def test_a_closed_stdout_stops_the_turn(warm, api):
    api.script(FOREVER)
    reader, writer = os.pipe()
    os.close(reader)
    client = warm.start("hi", *STREAM, stdout=writer)
    os.close(writer)
    assert finish(client).code == 128 + signal.SIGPIPE
    assert warm.statuses("running") == []


def test_a_slow_reader_stalls_nobody_and_loses_nothing(warm, api):
    long = "word " * 100_000
    api.script(long)
    slow = warm.start("first")
    (status,) = warm.parked("live")
    assert warm("second", "--resume", status.session_id).result["result"] == "OK"
    assert finish(slow).stdout.strip() == long.strip()


def test_a_reader_that_never_reads_does_not_outlast_the_timeout(warm, api):
    api.script("word " * 100_000)
    with warm.start("hi", "--timeout", "2") as stuck:
        assert stuck.wait() == 124


@posix
def test_the_daemon_keeps_nothing_of_its_starter_s(warm):
    reader, writer = os.pipe()
    warm("a private prompt", pass_fds=[writer])
    os.close(writer)
    with open(reader) as inherited:
        assert inherited.read() == ""
    (daemon,) = warm.daemons()
    assert "ANTHROPIC_API_KEY" not in daemon.environ()
    assert (daemon.cwd(), "private" in str(daemon.cmdline())) == ("/", False)
    assert daemon not in psutil.Process().children(recursive=True)


@posix
def test_trust_is_asked_of_the_person_at_the_client(warm, home):
    (folder := home.root / "untrusted").mkdir()
    refused = finish(warm.start("hi", cwd=folder))
    assert (refused.code, "--trust" in refused.stderr) == (2, True)
    assert warm.statuses("warming") == warm.statuses("spare") == []

    person = Person([*warm.command.argv, "--warm", "hi"], home.env, folder)
    person.see("[y/N]")
    person.type(b"y\n")
    person.see("OK")
    assert person.wait() == 0
    person.close()


@needs_tmux
def test_watch(warm):
    warm.ready("--watch")
    (spare,) = warm.statuses("spare")
    done = warm("hi", "--watch")
    assert done.verdict == "hit: spare"
    assert spare.watchable
    assert spare.name in done.stderr.partition("watch this run:")[2]


class Collector(Client):
    def __init__(self):
        self.messages, self.steps = [], []

    def emit(self, message):
        self.messages.append(message)

    def notice(self, text):
        self.steps.append(text)


async def library_call(home, *flags):
    async def incoming():
        yield user_message("hi")

    caller, options = (
        Collector(),
        parse([*STREAM, "--warm", "--trace", *flags], home.env, str(home.project)),
    )
    await call(options, incoming(), caller)
    return caller


def test_the_library_gets_messages_and_typed_errors(warm, api, home):
    asyncio.run(library_call(home))
    warm.parked("spare")
    caller = asyncio.run(library_call(home))
    assert (caller.steps[0][11:], caller.messages[-1]["result"]) == ("hit: spare", "OK")
    api.script(FOREVER)
    with pytest.raises(RunTimeoutError, match=r"timed out after 0\.5 s"):
        asyncio.run(library_call(home, "--continue", "--timeout", "0.5"))


def test_cancelling_the_library_s_call_stops_claude_code(warm, api, home):
    async def cancel():
        task = asyncio.ensure_future(library_call(home))
        await asyncio.to_thread(api.wait_for_requests)
        (status,) = warm.statuses("running")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return status

    api.script(FOREVER)
    assert not psutil.pid_exists(asyncio.run(cancel()).pid)


def test_the_library_runs_in_process_what_the_daemon_cannot(warm, home):
    caller = asyncio.run(library_call(home, "--raw-log", str(home.tmp / "raw")))
    assert (caller.messages[-1]["result"], warm.daemons()) == ("OK", [])


def test_a_usage_limit_has_its_status_and_its_reset(warm, api):
    limit = {"status": "rejected", "reset": "4102444800", "representative-claim": "five_hour"}
    api.default = Failure(
        429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()}
    )
    env = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}
    done = warm.command("go", "--warm", "-o", "stream-json", env=env)
    _, event, reply, result = done.messages
    assert event["rate_limit_info"]["resetsAt"] == 4102444800
    assert (reply["error"], result["api_error_status"]) == ("rate_limit", 429)
