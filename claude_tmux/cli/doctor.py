"""`--doctor`: check each thing that a run needs, spending nothing."""

from __future__ import annotations

import asyncio
import importlib.util
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Callable

import msgspec

from claude_tmux.caller import Caller
from claude_tmux.claude.launch import Launch, environment
from claude_tmux.claude.program import find_claude
from claude_tmux.cli import stdio
from claude_tmux.cli.demo import staged
from claude_tmux.codec import Json, decode
from claude_tmux.errors import ClaudeTmuxError, StartupError
from claude_tmux.options import Options
from claude_tmux.session import Session, call
from claude_tmux.session.conversation import user_message

TESTED_WITH = "2.1.358"
_PATIENCE = 30  # seconds
_REPLY = "The stand-in answers."


def doctor(options: Options) -> int:
    healthy = _report("claude", _claude, options)
    if healthy:  # nothing else can be checked without it
        checks = {"login": _login, "terminals": _terminals, "folder": _folder, "turn": _turn}
        outcomes = [_report(name, check, options) for name, check in checks.items()]
        healthy = all(outcomes)
    return 0 if healthy else 2


def _report(name: str, check: Callable[[Options], str], options: Options) -> bool:
    try:
        passed, text = True, check(options)
    except ClaudeTmuxError as error:
        passed, text = False, str(error)
    stdio.out(f"{'ok' if passed else 'FAIL':4}  {name:9}  {text}\n".encode(errors="replace"))
    return passed


def _ask_claude(options: Options, *args: str) -> str:
    try:
        return subprocess.run(
            [find_claude(options), *args],
            env=environment(options),
            cwd=options.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartupError(f"{error}: reinstall Claude Code") from None


def _claude(options: Options) -> str:
    version, _, product = _ask_claude(options, "--version").strip().partition(" ")
    if "Claude Code" not in product:
        raise StartupError(f"{find_claude(options)} is not Claude Code: use --claude-path")
    note = "" if version == TESTED_WITH else f" (we test with {TESTED_WITH})"
    return f"{version} at {find_claude(options)}{note}"


def _login(options: Options) -> str:
    try:
        status = decode(_ask_claude(options, "auth", "status", "--json"))
    except msgspec.DecodeError:
        raise StartupError("`claude auth status` did not say: update Claude Code") from None
    if not status.get("loggedIn"):
        raise StartupError("not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY")
    return f"logged in ({status.get('authMethod')})"


def _terminals(options: Options) -> str:
    if sys.platform == "win32":
        return "conpty; watching a run needs WSL"
    native = importlib.util.find_spec("claude_tmux.terminal._pty")
    tmux = shutil.which("tmux", path=options.env.get("PATH"))
    if not (native or tmux):
        raise StartupError("none: install tmux, or reinstall claude-tmux with a C compiler")
    if native and tmux:
        return "native and tmux"
    return "native; install tmux to watch runs" if native else "tmux; the native one is not built"


def _folder(options: Options) -> str:
    """Start Claude Code here as a run would, to see what it asks and whether the relay loads."""
    trial = options.changed({})
    trial.env = {**options.env, "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}  # save no conversation

    async def start() -> str:
        session = Session(Launch(trial))
        known_before = session.process.launch.why_no_relay
        try:
            await session.guard(session.open())
        finally:
            await session.close()
        trust = "trust not checked" if known_before else "trusted"
        return f"{options.cwd}: {trust}; the link is the {session.link_name}"

    return asyncio.run(start())


def _turn(options: Options) -> str:
    results: list[Json] = []

    class Listener(Caller):
        def emit(self, message: Json) -> None:
            results.append(message)

    async def prompts() -> AsyncIterator[Json]:
        yield user_message("Are you there?")

    async def run(rehearsal: Options) -> None:
        session = Session(Launch(rehearsal))
        try:
            await call(session, rehearsal, prompts(), Listener())
        finally:
            await session.close()

    with staged(options.changed({"--timeout": [str(_PATIENCE)]}), _REPLY) as rehearsal:
        asyncio.run(run(rehearsal))
    if (reply := results[-1].get("result")) != _REPLY:
        raise StartupError(f"the reply was {reply!r}: look into it with --demo --trace --raw-log")
    return "a prompt went to a stand-in model, and its reply came back"
