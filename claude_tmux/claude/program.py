"""Finding the user's Claude Code."""

from __future__ import annotations

import os
import sys

from claude_tmux.config import Config
from claude_tmux.errors import CLINotFoundError

_SUFFIXES = (".exe", ".cmd", "") if sys.platform == "win32" else ("",)
_OUR_NAMES = (b"claude-tmux", b"claude-tmux.exe", b"claude_tmux", b"claude_tmux.__main__")


def find_claude(config: Config) -> str:
    """`--claude-path`, or `claude` on PATH or where it installs itself, or the Agent SDK's copy."""
    wanted = config.cli_path
    folders = [path for path in os.get_exec_path(config.env) if os.path.isabs(path)]
    if not wanted:
        folders.append(os.path.join(home(config), ".local", "bin"))  # not on cron's PATH
        folders += [os.path.join(path, "claude_agent_sdk", "_bundled") for path in sys.path if path]
    for folder in [""] if os.path.isabs(wanted) else folders:
        for suffix in _SUFFIXES:
            path = os.path.join(folder, (wanted or "claude") + suffix)
            if os.path.isfile(path) and os.access(path, os.X_OK) and not _is_us(path, wanted):
                if sys.platform == "win32":
                    from claude_tmux.claude.shim import behind_shim

                    path = behind_shim(path)
                return path
    if wanted:
        raise CLINotFoundError(
            f"{wanted}, from --claude-path, is not a Claude Code that we can run"
        )
    raise CLINotFoundError(
        "cannot find `claude` on PATH: install Claude Code, or name it with --claude-path"
    )


def home(config: Config) -> str:
    variable = "USERPROFILE" if sys.platform == "win32" else "HOME"
    return config.env.get(variable) or os.path.expanduser("~")


def config_folder(config: Config) -> str:
    chosen = config.env.get("CLAUDE_CONFIG_DIR")
    return config.path(chosen or os.path.join(home(config), ".claude"))


def state_file(config: Config) -> str:
    folder = config.env.get("CLAUDE_CONFIG_DIR") or home(config)
    return config.path(os.path.join(folder, ".claude.json"))


def _is_us(path: str, wanted: str) -> bool:
    """`claude` may be a link to us, or a script that runs us, for a program that knows no other."""
    if os.path.basename(os.path.realpath(path)) == "claude-tmux":
        return True
    try:
        with open(path, "rb") as file:
            head = file.read(4096)
    except OSError:
        return False
    if wanted or not (head.startswith(b"#!") or path.endswith(".cmd")):
        return False
    code = [line for line in head.splitlines() if not line.lstrip().startswith(b"#")]
    words = b" ".join(code).replace(b"\\", b"/").translate(None, b"\"'").split()
    return any(word.rpartition(b"/")[2] in _OUR_NAMES for word in words)
