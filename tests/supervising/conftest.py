import json
import sys
import threading

import pytest
from support.leftovers import run_folders
from support.marks import quick
from support.polling import until

from claude_tmux.registry.lookup import everything
from claude_tmux.registry.status import live


class Jobs:
    """The command, with the flags of one way to host a run."""

    def __init__(self, command, flags):
        self.command, self.flags, self.env = command, flags, command.home.env

    def detach(self, *args, **popen):
        done = self.command(*args, "--detach", *self.flags, **popen)
        assert done.code == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def start(self, *args, **popen):
        return self.command.start(*args, *self.flags, **popen)

    def listed(self):
        return json.loads(self.command("--list", "-o", "json").stdout)

    def until(self, **fields):
        """The status of a run, once it has these values. `...` stands for any true one."""

        def fits(run):
            return all(
                getattr(run, name) if value is ... else getattr(run, name) == value
                for name, value in fields.items()
            )

        return until(lambda: next(filter(fits, everything(self.env)), None))


def _jobs(claude_tmux, way):
    home = claude_tmux.home
    # With no spare, the daemon hosts the run all the same, and the test starts one Claude Code.
    yield Jobs(claude_tmux, ["--warm", "--warm-spares=0"] if way == "warm" else [])
    if live(home.env) or way == "warm":
        assert claude_tmux("--stop", "all").code == 0
    assert "".join(log.read_text() for log in home.tmp.glob("claude-tmux*/daemon.log")) == ""
    until(lambda: not live(home.env) and not run_folders(home))


@pytest.fixture(params=quick("cold", others=["warm"]))
def jobs(request, claude_tmux):
    yield from _jobs(claude_tmux, request.param)


@pytest.fixture(params=["cold", "warm"])
def each_way(request, claude_tmux):
    yield from _jobs(claude_tmux, request.param)


@pytest.fixture
def cold(claude_tmux):
    yield from _jobs(claude_tmux, "cold")


@pytest.fixture
def warm(claude_tmux):
    yield from _jobs(claude_tmux, "warm")


@pytest.fixture
def go_on():
    """The model says nothing more until this is set."""
    event = threading.Event()
    yield event
    event.set()


class Events:
    """A command for --notify, and what it has been told."""

    def __init__(self, home):
        self._file = home.write("../events", "")
        code = "import sys; open(sys.argv[1], 'ab', 0).write(sys.stdin.buffer.read())"
        self.flag = f'--notify="{sys.executable}" -c "{code}" "{self._file}"'

    def __call__(self, kind):
        def find():
            lines = self._file.read_bytes().split(b"\n")[:-1]
            return [event for event in map(json.loads, lines) if event["event"] == kind]

        return until(find)


@pytest.fixture
def events(home):
    return Events(home)
