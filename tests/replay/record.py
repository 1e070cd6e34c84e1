"""Records the cases: each through `claude -p`, and through a Run with the real driver."""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from differences import UNSEEN
from harness import _reword
from support.mounts import under_policy

import claude_tmux
from claude_tmux.testing import Command, Home, StandIn, finish, isolate_network
from replay import tape
from replay.cases import CASES, Respond, Until
from replay.player import check

TESTS = Path(__file__).resolve().parents[1]
SOURCE = Path(claude_tmux.__file__).resolve().parents[1]
PATIENCE = 30  # seconds for one run


def record(case, claude):
    header = {"args": list(case.scenario.args), "env": case.scenario.env}
    lines = _run(case, claude, is_ours=True)
    if case.outline is None:
        ending, *printed = _run(case, claude, is_ours=False)
        header |= ending | {"lacking": sorted(case.lacking)}
        lines += printed
    else:
        header["outline"] = case.outline
    text = tape.dump([header, *lines])
    for path, name in ((sys.executable, "PYTHON"), (claude, "CLAUDE"), (TESTS, "TESTS")):
        text = text.replace(str(path), name)
    return [_redacted(json.loads(line)) for line in text.splitlines()]


def _run(case, claude, is_ours):
    scenario = case.scenario
    with StandIn() as api, Home(api.url) as home:
        home.env |= scenario.env
        for name, content in scenario.files.items():
            home.write(name, content)
        command = print_mode = Command(home, claude, "-p")
        log, env = home.root / "tape", {}
        if is_ours:
            command = Command(home, sys.executable, "-m", "replay.tap", log)
            env = {"PYTHONPATH": f"{SOURCE}{os.pathsep}{TESTS}", "CLAUDE_TMUX_CLAUDE_PATH": claude}
        for steps, args in case.earlier:
            api.script(*steps)
            Command(home, *command.argv)(*args, env=env)
        for args in scenario.earlier:
            print_mode(*args)
        if scenario.policy is not None:
            command = Command(home, *under_policy(home, scenario.policy), *command.argv)
        api.script(*scenario.script)
        api.default = scenario.default
        process = command.start(*scenario.args, env=env, stdin=subprocess.PIPE, bufsize=0)
        heard = _talk(process, case.steps)
        done = finish(process, b"", PATIENCE)
        if is_ours:
            assert done.code == 0, done.stderr
            text = log.read_text()
        else:
            printed = [done.stdout]
            if any(arg.startswith("--output-format") for arg in scenario.args):
                messages = heard + done.messages
                printed = [tape.gist(m) for m in messages if m.get("subtype") not in UNSEEN]
            text = tape.dump([{"code": done.code}, *({"printed": _reword(p)} for p in printed)])
        for path in (str(home.root), re.sub(r"[^A-Za-z0-9]", "-", str(home.root))):
            text = text.replace(path, tape.ROOT)
        return [json.loads(line) for line in text.splitlines()]


def _talk(process, steps):
    """Go through a dialogue, and return the messages that were read on the way."""
    heard = []

    def until(kind):
        for line in process.stdout:
            heard.append(message := json.loads(line))
            if kind in (message["type"], message.get("subtype")):
                return message
        raise EOFError(f"no {kind} came: {process.stderr.read().decode()}")

    (deadline := threading.Timer(PATIENCE, process.kill)).start()
    try:
        for step in steps:
            if isinstance(step, Until):
                until(step.kind)
                continue
            if isinstance(step, Respond):
                step = step.to(until("control_request"))
            elif callable(step):
                step = step(heard)
            process.stdin.write(f"{step if isinstance(step, str) else json.dumps(step)}\n".encode())
    finally:
        deadline.cancel()
    return heard


def _redacted(line):
    """Some of Claude Code's own texts are short, and known only by where they are."""
    match line:
        case {"event": "Row", "fields": {"message": message} as row}:
            if message.get("type") == "attachment" or row["door"] == "queue":
                text = "".join(block.get("text", "") for block in message.get("content", []))
                message["content"] = [{"type": "text", "text": tape.notifications(text)}]
            row["message"] = _reword(message)
        case {"return": "about", "value": about}:
            line["value"] = {"output_style": about["output_style"]}
        case {"event": "Skills", "fields": fields}:
            fields["text"] = "Skills:\n\n- simplify: Simplifies"
        case {"return": "context_usage", "value": usage}:
            line["value"] = {name: v for name, v in usage.items() if isinstance(v, int)}
    return tape.redact(line)


def _save(name):
    """Events that came in one burst can leave the real Run behind its replay, so we try twice.

    A recording that fails its replay is saved too, so that pytest can show the difference.
    """
    for verdict in ("again ", "FAILED"):
        try:
            lines = record(CASES[name], _claude())
            tape.path_of(name).write_text(tape.dump(lines))
            check(lines)
        except Exception:
            print(f"{verdict} {name}\n{traceback.format_exc(limit=-2)}", flush=True)
        else:
            print(f"ok     {name}", flush=True)
            return True
    return False


def _claude():
    if given := os.environ.get("CLAUDE_TMUX_CLAUDE_PATH"):
        return given
    return str(Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled/claude")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a case; by default, all")
    parser.add_argument("--jobs", type=int, default=3, help="how many to record at once")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if not isolate_network():
        parser.error("recording needs a network with nothing on it but loopback")

    tape.FOLDER.mkdir(exist_ok=True)
    if not options.names:
        for stale in set(tape.FOLDER.iterdir()) - set(map(tape.path_of, CASES)):
            stale.unlink()
    with ThreadPoolExecutor(options.jobs) as pool:
        return int(not all(list(pool.map(_save, options.names or CASES))))


if __name__ == "__main__":
    sys.exit(main())
