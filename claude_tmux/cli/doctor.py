"""`--doctor`: check each thing that a run needs, spending nothing."""

from __future__ import annotations

import asyncio
import importlib.util
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable

import msgspec

from claude_tmux.claude import releases
from claude_tmux.claude.extras import NO_HISTORY
from claude_tmux.claude.launch import environment
from claude_tmux.claude.program import find_claude
from claude_tmux.cli import stdio
from claude_tmux.cli.demo import staged
from claude_tmux.codec import Json, decode
from claude_tmux.config import Config, replace
from claude_tmux.errors import ClaudeTmuxError, StartupError
from claude_tmux.host import remote, tally
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.prompt import user_message
from claude_tmux.runner.run import Run

TESTED_WITH = "2.1.358"
_PATIENCE = 30  # seconds
_REPLY = "The stand-in answers."


def doctor(config: Config) -> int:
    healthy = _report("claude", _claude, config)
    if healthy:  # nothing else can be checked without it
        checks = {"login": _login, "terminals": _terminals, "folder": _folder, "turn": _turn}
        checks["warm"] = lambda config: tally.summary(config.env)
        outcomes = [_report(name, check, config) for name, check in checks.items()]
        healthy = all(outcomes)
    return 0 if healthy else 2


def _report(name: str, check: Callable[[Config], str], config: Config) -> bool:
    try:
        passed, text = True, check(config)
    except ClaudeTmuxError as error:
        passed, text = False, str(error)
    stdio.out(f"{'ok' if passed else 'FAIL':4}  {name:9}  {text}\n".encode(errors="replace"))
    return passed


def _ask_claude(config: Config, *args: str) -> str:
    try:
        return subprocess.run(
            [find_claude(config), *args],
            env=environment(config),
            cwd=config.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartupError(f"{error}: reinstall Claude Code") from None


def _claude(config: Config) -> str:
    if not (version := releases.ask(find_claude(config), environment(config))):
        raise StartupError(f"{find_claude(config)} is not Claude Code: use --claude-path")
    note = "" if version == TESTED_WITH else f" (we test with {TESTED_WITH})"
    return f"{version} at {find_claude(config)}{note}"


def _login(config: Config) -> str:
    try:
        status = decode(_ask_claude(config, "auth", "status", "--json"))
    except msgspec.DecodeError:
        raise StartupError("`claude auth status` did not say: update Claude Code") from None
    if not status.get("loggedIn"):
        raise StartupError("not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY")
    return f"logged in ({status.get('authMethod')})"


def _terminals(config: Config) -> str:
    if sys.platform == "win32":
        return "conpty; watching a run needs WSL"
    native = importlib.util.find_spec("claude_tmux.terminal._pty")
    tmux = shutil.which("tmux", path=config.env.get("PATH"))
    terminal = "native" if native else "in Python, since the native one is not built"
    return f"{terminal}; {'tmux can show runs' if tmux else 'install tmux to watch runs'}"


def _folder(config: Config) -> str:
    """Start Claude Code here as a run would, to see what it asks and whether the relay loads."""
    trial = replace(config, env=config.env | {NO_HISTORY: "1"})  # it saves no conversation

    async def start() -> str:
        run = await Run(trial).start()
        never_starts = run.driver.launch.why_no_relay
        try:
            await run.unless_failed(run.open())
        finally:
            await run.close()
        trust = "trust not checked" if never_starts else "trusted"
        return f"{config.cwd}: {trust}; the driver is the {run.driver.kind}"

    return asyncio.run(start())


def _turn(config: Config) -> str:
    results: list[Json] = []

    class Listener(Client):
        def emit(self, message: Json) -> None:
            results.append(message)

    async def prompts() -> AsyncIterator[Json]:
        yield user_message("Are you there?")

    with staged(replace(config, began=time.time(), timeout=_PATIENCE), _REPLY) as rehearsal:
        asyncio.run(remote.call(rehearsal, prompts(), Listener()))
    if (reply := results[-1].get("result")) != _REPLY:
        raise StartupError(f"the reply was {reply!r}: look into it with --demo --trace --raw-log")
    return "a prompt went to a stand-in model, and its reply came back"
