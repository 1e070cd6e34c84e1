"""What each release of Claude Code can do, and what we have learnt of the installed one.

What we learn is kept in our temporary folder, under the binary's identity, so an update renews it.
"""

from __future__ import annotations

import os
import time
from binascii import crc32

from claude_tmux.claude import settings
from claude_tmux.claude.program import config_folder, state_file
from claude_tmux.config import Config
from claude_tmux.registry.folder import root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The first release that has what each needs.
RELAY = "2.1.340"  # earlier ones lack events that it hooks, and some would write into its folder
HOOKS = "2.1.280"  # the oldest that we have tried: PostToolBatch, and hooks that need no shell
TEXT_ON_STDIN = "2.1.340"  # earlier ones run a `/command` that they find there
TASK_CHECK = "2.1.340"  # earlier ones would warn of a rule that names this tool

# The relay can load with no hooks on these. Only a run with such a plan then needs the fallback.
OPTIONAL_EVENTS = {
    "session.compact": (),
    "agent.offer": ("hiddenAgents", "agentTypes"),
    "prompt.attachment": ("skills",),
    "turn.step": ("requests",),
}

_SWITCH = b'"tengu_plugin_hooks_modules"'
_TRUSTED_FOR = 600  # seconds, for what can change out of our sight
_PATIENCE = 30  # seconds


def is_before(needed: str, release: str) -> bool:
    """A release that we do not know counts as new."""
    return bool(release) and _numbers(release) < _numbers(needed)


def release(config: Config, claude: str, env: dict[str, str]) -> str:
    """Such as "2.1.358". For a script it is nothing, since what that runs can change."""
    if _head(claude) == b"#!":
        return ""
    return _known(_path(config, claude, "release"), float("inf"), lambda: ask(claude, env))


def ask(claude: str, env: dict[str, str]) -> str:
    """The release that a program says it is, or nothing if it is not Claude Code."""
    import subprocess

    from claude_tmux.argv import spell

    try:
        argv = [claude, *spell("version")]
        said = subprocess.run(argv, env=env, input=b"", capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    number, _, product = said.stdout.decode(errors="replace").partition(" ")
    return number if "Claude Code" in product and _numbers(number) else ""


def missing_events(config: Config, claude: str) -> tuple[str, ...]:
    """Those of `OPTIONAL_EVENTS` for which it has lately rejected the relay."""
    return tuple((_read(_path(config, claude, "events"), _TRUSTED_FOR) or "").split())


def note_missing_events(config: Config, claude: str, events: tuple[str, ...]) -> None:
    _write(_path(config, claude, "events"), " ".join(events))


def why_the_relay_failed(config: Config, claude: str) -> str:
    """If it did lately, and nothing that we can see has changed since."""
    path = _path(config, claude, "failure")
    circumstances, _, why = (_read(path, _TRUSTED_FOR) or "").partition(" ")
    return why if why and circumstances == _circumstances(config) else ""


def note_failure(config: Config, claude: str, why: str) -> None:
    _write(_path(config, claude, "failure"), f"{_circumstances(config)} {why}")


def ban_on_hooks(config: Config, claude: str, ask: Callable[[], str]) -> str:
    """The policy that forbids users' hooks, or nothing, as `ask` says now or did lately."""
    return _known(_path(config, claude, f"hooks{_circumstances(config)}"), _TRUSTED_FOR, ask)


def _circumstances(config: Config) -> str:
    """Changes with a policy's files, and with Claude Code's copy of the remote switch."""
    policies = [_identity(path) for source, path in settings.files(config) if source == "policy"]
    try:
        with open(state_file(config), "rb") as file:
            switch = file.read().partition(_SWITCH)[2].lstrip(b": ")[:4]
    except OSError:
        switch = b""
    return f"{crc32(ascii((policies, switch)).encode()):08x}"


def _numbers(release: str) -> list[int]:
    parts = release.partition("-")[0].split(".")
    return [int(part) for part in parts] if all(part.isdecimal() for part in parts) else []


def _identity(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _head(path: str) -> bytes:
    try:
        with open(path, "rb", 0) as file:
            return file.read(2)
    except OSError:
        return b""


def _path(config: Config, claude: str, topic: str) -> str:
    key = ascii((claude, _identity(claude), config_folder(config))).encode()
    return os.path.join(root(config.env), f"{topic}.{crc32(key):08x}")


def _known(path: str, lifetime: float, learn: Callable[[], str]) -> str:
    if (text := _read(path, lifetime)) is None:
        _write(path, text := learn())
    return text


def _read(path: str, lifetime: float) -> str | None:
    try:
        with open(path, "rb", 0) as file:
            is_fresh = time.time() - os.fstat(file.fileno()).st_mtime < lifetime
            text = file.read().decode(errors="replace")
    except OSError:
        return None
    return text[:-1] if is_fresh and text.endswith("\n") else None  # or it is being written


def _write(path: str, text: str) -> None:
    try:
        with open(path, "wb", 0) as file:
            file.write(f"{text}\n".encode(errors="replace"))
    except OSError:
        pass  # we will learn it again
