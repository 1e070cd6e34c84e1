import contextlib
import re

import psutil
import pytest
from support.leftovers import processes_of, run_folders
from support.polling import until

from claude_tmux.registry.status import live


class Warm:
    """Makes warm calls, and looks at what the daemon holds."""

    def __init__(self, command):
        self.command = command
        self.home = command.home

    def __call__(self, *args, **popen):
        """A call in JSON. `.verdict` is "hit: …" or "miss: …", and `.id` its conversation."""
        done = self.command(*args, "--warm", "--trace", "-o", "json", **popen)
        assert done.code == 0, done.stderr
        done.verdict = re.search(r"(hit|miss): .*", done.stderr)[0]
        done.id = done.result["session_id"]
        return done

    def start(self, *args, **popen):
        return self.command.start(*args, "--warm", **popen)

    def statuses(self, state):
        return [status for status in live(self.home.env) if status.state == state]

    def parked(self, state, count=1):
        self.until(lambda: len(self.statuses(state)) == count)
        return self.statuses(state)

    def ready(self, *args, **popen):
        """Make a first call, and wait for its conversation and a spare. Returns its id."""
        first = self("first", *args, **popen)
        self.parked("live")
        self.parked("spare")
        return first.id

    def daemons(self):
        parents = {}
        for process in processes_of(self.home):
            with contextlib.suppress(psutil.Error):
                if "claude_tmux.host.daemon" in " ".join(process.cmdline()):
                    parents[process] = process.ppid()
        # Between fork and exec a child looks like its parent, as does a launcher on Windows.
        return [p for p, parent in parents.items() if parent not in {each.pid for each in parents}]

    until = staticmethod(until)


@pytest.fixture
def warm(claude_tmux, home):
    yield Warm(claude_tmux)
    assert claude_tmux("--stop", "all").code == 0
    logs = [log.read_text() for log in home.tmp.glob("claude-tmux*/daemon.log")]
    assert "".join(logs) == ""
    Warm.until(lambda: not live(home.env) and not run_folders(home))
