"""Where benchmarks run: a throwaway home with a git repository, and the stand-in API."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.rounds import Contender, Sample
from claude_tmux.argv import parse
from claude_tmux.claude.program import find_claude
from claude_tmux.registry.status import live
from claude_tmux.testing import Home, StandIn

REPLY = "Benchmarked."
SCRIPTS = Path(sysconfig.get_path("scripts"))

# The command, then its own CPU time and peak memory. `getrusage` would count its parent's peak.
_WEIGHED = """
import os, sys, time
from claude_tmux.cli.main import run
code = run(sys.argv[1:])
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
os.write(2, f"\\n{time.process_time()} {peak}".encode())
os._exit(code)
"""

_SERVER = Path(__file__).parent.parent / "tests" / "support" / "mcp_server.py"


def mcp_server(seconds_to_start: float) -> dict[str, object]:
    return {"command": sys.executable, "args": ["-I", str(_SERVER), str(seconds_to_start)]}


class Stage:
    def __init__(self, api: StandIn, home: Home) -> None:
        self.api = api
        self.home = home
        self.claude = find_claude(parse([], dict(os.environ), os.getcwd()))
        (programs := home.root / "bin").mkdir()
        (programs / "claude").symlink_to(self.claude)
        home.env["PATH"] = f"{programs}{os.pathsep}{home.env['PATH']}"
        self.print_mode = [self.claude, "-p"]
        self.ours = [str(SCRIPTS / "claude-tmux")]
        self.weighed = [sys.executable, "-c", _WEIGHED]

    def commit(self, files: int) -> None:
        for number in range(files):
            self.home.write(f"src/{number // 100}/file{number}.py", f"VALUE = {number}\n")
        for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            self.git(*words)

    def git(self, *words: str) -> None:
        author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
        self.time("git", *author, *words, expect="")

    def time(self, *argv: str, stdin: bytes = b"", expect: str = REPLY) -> Sample:
        """Run a command to its end. It must succeed, and print `expect`."""
        with (
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            source.write(stdin)
            source.seek(0)
            began = time.perf_counter()
            process = subprocess.Popen(
                argv, env=self.home.env, cwd=self.home.project, stdin=source, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            stdout, stderr = out.read().decode(), err.read().decode()
        if process.returncode or expect not in stdout:
            raise RuntimeError(f"{argv} exited {process.returncode}: {stdout[-500:]} {stderr}")
        sample = Sample(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        if "--trace" in argv:
            sample = sample._replace(is_hit="hit: " in stderr)
        if _WEIGHED not in argv:
            return sample
        cpu, peak = stderr.split()[-2:]
        return sample._replace(own_cpu=float(cpu), own_peak=int(peak) / 1024)

    def rest(self) -> None:
        """Wait for the daemon to finish what it does between calls, which would slow others."""
        quiet = 0
        while quiet < 3:
            time.sleep(0.1)
            busy = any(
                status.state not in ("spare", "live", "idle") for status in live(self.home.env)
            )
            quiet = 0 if busy else quiet + 1

    def rested(self, contender: Contender) -> Contender:
        """Only the wall time is the caller's own."""

        def sample() -> Sample:
            taken = contender()
            self.rest()
            return Sample(taken.wall, is_hit=taken.is_hit)

        return sample

    def contender(self, *argv: str, stdin: bytes = b"") -> Contender:
        return lambda: self.time(*argv, stdin=stdin)


@contextmanager
def staged(files: int = 50) -> Iterator[Stage]:
    with StandIn(default=REPLY) as api, Home(api.url) as home:
        stage = Stage(api, home)
        stage.commit(files)
        try:
            yield stage
        finally:
            stage.time(*stage.ours, "--stop", "all", expect="")
