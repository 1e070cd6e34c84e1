"""Find `claude.exe` behind the scripts that npm puts on Windows' PATH.

npm writes three for each command: `claude.cmd`, `claude.ps1` and `claude` (for Git Bash). We
cannot run any of them, because cmd.exe would expand `%NAME%` in our arguments and run what
follows an `&`. So we read the first, and run what it would have run.
"""

from __future__ import annotations

import os

from claude_tmux.errors import CLINotFoundError

_BATCH = (".cmd", ".bat")
_OWN_FOLDER = ("%dp0%", "%~dp0")  # as npm spells it, and as cmd.exe does


def behind_shim(path: str) -> str:
    """The program that the shim at `path` starts, or `path` itself if it is no shim."""
    stem, extension = os.path.splitext(path)
    extension = extension.lower()
    if extension in _BATCH:
        batch = path
    elif extension == ".ps1" or (not extension and os.path.isfile(stem + ".cmd")):
        batch = stem + ".cmd"
    else:
        return path

    program = _target(batch)
    if program is None:
        raise CLINotFoundError(
            f"{path} is a script that does not simply start claude.exe. "
            "Update Claude Code, or give the path of claude.exe itself."
        )
    # The package ships a text file under this name, which its install script replaces.
    if not _read(program, 2).startswith(b"MZ"):
        raise CLINotFoundError(
            f"{path} starts {program}, which is missing or not a program. "
            "Reinstall Claude Code, allowing npm to run its install script."
        )
    return program


def _target(batch: str) -> str | None:
    r"""The program in a line such as `"%dp0%\node_modules\...\claude.exe" %*`."""
    for line in _read(batch, 64 * 1024).decode(errors="replace").splitlines():
        before, _, rest = line.partition('"')
        program, _, arguments = rest.partition('"')
        folder, *steps = program.split("\\")
        if (
            before.strip() in ("", "@")
            and folder in _OWN_FOLDER
            and program.lower().endswith(".exe")
            and arguments.strip() == "%*"
        ):
            return os.path.abspath(os.path.join(os.path.dirname(batch), *steps))
    return None


def _read(path: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError:
        return b""
