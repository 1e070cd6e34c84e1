"""Mixed calls, eight at a time, with random kills. Any wrong answer, hang or leftover fails."""

from __future__ import annotations

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.stage import Stage, staged
from claude_tmux.names import new_id
from claude_tmux.registry.status import live
from claude_tmux.testing import Command, Pause, Reply, Request, ToolUse, finish

_AT_ONCE = 8
_KILLED = 0.15  # of the calls
_DETACHED, _STEERED = 0.2, 0.1
_DETACH_AND_WAIT = 'name=$(claude-tmux "$@" --detach) && exec claude-tmux --wait "$name"'
_UNTIL_STEERED = "until [ -e ../steered-{} ]; do sleep 0.1; done; sleep 1"
_HANG = 120  # seconds
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)


def run(calls: int) -> int:
    with staged() as stage:
        stage.api.default = _reply
        soak = Soak(stage)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            outcomes = Counter(pool.map(soak.call, range(calls)))
        print("\n| Outcome | Calls |\n|---|--:|")
        for outcome, count in sorted(outcomes.items()):
            print(f"| {outcome} | {count} |")
        left = soak.leftovers()
    print(f"\nLeft over: {left or 'nothing'}")
    return int(bool(left) or any(outcome.isupper() for outcome in outcomes))


def _reply(request: Request) -> Reply:
    """The newest ticket's answer, in two parts, and after a tool call if the prompt asks."""
    ticket = re.findall(r"ticket-\d+", json.dumps(request.body["messages"]))[-1]
    if waits := re.search(r"until steered (\d+)$", request.prompt):
        return Reply(ToolUse("Bash", {"command": _UNTIL_STEERED.format(waits[1])}))
    if request.prompt.endswith("with a tool") and not request.tool_results:
        return Reply(ToolUse("Bash", {"command": "sleep 0.2"}))
    return Reply(f"Answer to {ticket}", Pause(0.1), ", in full.")


class Soak:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._command = Command(stage.home, *stage.ours)
        self._shell = Command(stage.home, "/bin/sh", "-c")
        self._conversations: list[str] = []  # that no call is using
        self._daemon: list[tuple[float, int]] = []  # MiB and descriptors, after each warm call
        self._ways = [[], [], ["--safe-mode"], ["--warm"], ["--warm"], ["--warm"]]
        self._ways += [["--watch"], ["--watch", "--warm"]] if shutil.which("tmux") else []

    def call(self, number: int) -> str:
        """Its outcome: in capitals, if it is a fault."""
        dice, ticket = random.Random(number), f"ticket-{number}"
        output, way = dice.choice(["text", "json", "stream-json"]), dice.choice(self._ways)
        prompt = ticket + dice.choice(["", " with a tool", " @src/0/file1.py"])
        conversation, flags = None, []
        if dice.random() < 0.3:
            with contextlib.suppress(IndexError):
                conversation = self._conversations.pop()
                flags = ["--resume", conversation]
        elif dice.random() < 0.3:
            flags = ["--session-id", conversation := new_id()]
        flags += ["-o", output, "--allowedTools=Bash", *way]
        if steers := dice.random() < _STEERED and "--safe-mode" not in way:
            prompt = f"ticket-0 until steered {number}"
        if detaches := dice.random() < _DETACHED:
            process = self._shell.start(_DETACH_AND_WAIT, "sh", prompt, *flags)
        else:
            process = self._command.start(prompt, *flags)
        if steers:
            self._steer(process, number)
        killer = None
        if dice.random() < _KILLED and not steers:
            victim = (process, ticket, dice.choice(_SIGNALS), dice.random() < 0.5)
            killer = threading.Timer(dice.uniform(0, 3), self._kill, victim)
            killer.start()
        try:
            done = finish(process, timeout=_HANG)
        except subprocess.TimeoutExpired:
            print(f"{process.args!r} hung")
            return "HUNG"
        if killer:
            killer.cancel()
        if "--warm" in way:
            self._weigh_daemon()

        answer = f"Answer to {ticket}, in full."
        if output == "text":
            answers = [done.stdout.removesuffix("\n")] if done.stdout else []
        else:
            results = [m for m in done.messages if m["type"] == "result" and not m["is_error"]]
            answers = [result["result"] for result in results]
        if done.code == 0 and answers == [answer]:
            self._conversations += [conversation] if conversation else []
            return "right answer" + ", steered" * steers + ", detached" * detaches
        # A signal may come before Python has reached our code, and its traceback is then not ours.
        has_crashed = re.search(r'File ".*claude_tmux/.*, in (?!<module>)', done.stderr)
        if killer and done.code and answers in ([], [answer]) and not has_crashed:
            return "killed, and failed as it should"
        print(f"{process.args!r}: {done}")
        return "FAILED UNKILLED" if done.code and not answers else "WRONG ANSWER"

    def leftovers(self) -> list[str]:
        home, left = self._stage.home, []
        if self._daemon:
            half = len(self._daemon) // 2
            early, late = (max(part) for part in (self._daemon[: half + 1], self._daemon[half:]))
            print(f"\nThe daemon's peak by half: {early[0]:.0f} MiB, then {late[0]:.0f} MiB")
            self._command("--warm", "--warm-spares=0", "--warm-conversations=0", "ticket-0")
            deadline = time.monotonic() + 30
            while live(home.env) and time.monotonic() < deadline:
                time.sleep(0.1)
            self._weigh_daemon()
            print(f"Its descriptors with nothing kept: {self._daemon[-1][1]}")
            left += ["descriptors"] * (self._daemon[-1][1] > 20)
        self._command("--stop", "all")
        psutil.wait_procs(self._processes(), timeout=10)
        left += [str(process.cmdline()) for process in self._processes()]
        self._command("--list")  # which sweeps up after those that were killed
        folders = [*home.tmp.glob("claude-tmux*/*-*"), *home.tmp.glob("tmux-*/*")]
        return left + [path.name for path in folders if path.name != "claude-tmux"]

    def _steer(self, process: subprocess.Popen[bytes], number: int) -> None:
        """Its own ticket comes only as a message, so that no other answer is right."""
        while process.poll() is None:
            for run in live(self._stage.home.env):
                if run.tool and run.prompt.endswith(f"until steered {number}"):
                    self._command("--send", run.id, f"ticket-{number}")
                    self._stage.home.write(f"../steered-{number}", "")
                    return
            time.sleep(0.1)

    def _kill(self, process: subprocess.Popen[bytes], ticket: str, number: int, us: bool) -> None:
        if us:
            process.send_signal(number)
            return
        for status in live(self._stage.home.env):
            if status.prompt.partition(" ")[0] == ticket and status.state == "running":
                with contextlib.suppress(ProcessLookupError):
                    os.kill(status.pid, number)

    def _processes(self) -> list[psutil.Process]:
        tmp = str(self._stage.home.tmp)
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("TMUX_TMPDIR") == tmp
        ]

    def _weigh_daemon(self) -> None:
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                if "claude_tmux.host.daemon" in " ".join(process.cmdline()):
                    self._daemon.append((process.memory_info().rss / 2**20, process.num_fds()))
