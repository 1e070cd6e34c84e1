"""Finding the user's Claude Code."""

from __future__ import annotations

import os
import sys

from claude_tmux.errors import CLINotFoundError
from claude_tmux.options import Options

_SUFFIXES = (".exe", ".cmd", "") if sys.platform == "win32" else ("",)


def find_claude(options: Options) -> str:
    """`--claude-path`, or `claude` on PATH or where it installs itself, or the Agent SDK's copy."""
    wanted = options.get("--claude-path")
    folders = [path for path in os.get_exec_path(options.env) if os.path.isabs(path)]
    if not wanted:
        folders.append(os.path.join(home(options), ".local", "bin"))  # not on cron's PATH
        folders += [os.path.join(path, "claude_agent_sdk", "_bundled") for path in sys.path if path]
    for folder in [""] if os.path.isabs(wanted) else folders:
        for suffix in _SUFFIXES:
            path = os.path.join(folder, (wanted or "claude") + suffix)
            if os.path.isfile(path) and os.access(path, os.X_OK) and not _is_us(path):
                if sys.platform == "win32":
                    from claude_tmux.claude.shim import behind_shim

                    path = behind_shim(path)
                return path
    if wanted:
        raise CLINotFoundError(f"--claude-path {wanted} is not a Claude Code that we can run")
    raise CLINotFoundError(
        "cannot find `claude` on PATH: install Claude Code, or name it with --claude-path"
    )


def home(options: Options) -> str:
    variable = "USERPROFILE" if sys.platform == "win32" else "HOME"
    return options.env.get(variable) or os.path.expanduser("~")


def config_folder(options: Options) -> str:
    chosen = options.env.get("CLAUDE_CONFIG_DIR")
    return options.path(chosen or os.path.join(home(options), ".claude"))


def _is_us(path: str) -> bool:
    """Someone may have linked `claude` to us, for a program that cannot be told another name."""
    return os.path.basename(os.path.realpath(path)) == "claude-tmux"


def python_command(module: str) -> list[str]:
    """Runs `main()` of one of our modules, untouched by the folder and variables that it gets."""
    # The first entry is the caller's folder or script's, which may hold anything; we are elsewhere.
    ours = os.path.abspath(__file__).rsplit(os.sep, __name__.count(".") + 1)[0]
    code = f"import sys; sys.path = {[*filter(os.path.isabs, sys.path[1:]), ours]!a}; "
    return [sys.executable, "-I", "-S", "-c", f"{code}from {module} import main; main()"]
