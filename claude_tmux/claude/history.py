"""Which conversation a run continues, and where Claude Code keeps it. We only ever read there.

Interactive `--continue` cannot see print mode's conversations, and `--resume` opens a picker
at a title that it does not know, so we turn both into an id first.
"""

from __future__ import annotations

import os

from claude_tmux.claude.program import config_folder
from claude_tmux.config import Config
from claude_tmux.errors import InputError
from claude_tmux.names import is_id

_LONGEST_NAME = 200
_PEEK = 256 * 1024  # titles and the like are repeated near a transcript's end
_RESUME_USAGE = (
    "Error: --resume requires a valid session ID or session title when used with --print. "
    "Usage: claude -p --resume <session-id|title>"
)


def resumed_id(config: Config) -> str | None:
    """The id of the conversation that `--resume` or `--continue` names, if any."""
    if config.continue_conversation:
        return next((_id(path) for path in _newest_first(config) if _has_messages(path)), None)
    if (wanted := config.resume) is None:
        return None
    if not wanted:
        raise InputError(_RESUME_USAGE)
    if is_id(wanted):
        return wanted
    titled = [_id(path) for path in _newest_first(config) if _title(path) == wanted.lower()]
    if len(titled) > 1:
        raise InputError(
            f'Error: --resume "{wanted}" matches {len(titled)} sessions. '
            f"Pass one of these session IDs: {', '.join(titled)}"
        )
    if not titled:
        raise InputError(
            f'{_RESUME_USAGE}. Provided value "{wanted}" is not a UUID '
            "and does not match any session title."
        )
    return titled[0]


def transcript_path(config: Config, session_id: str) -> str | None:
    """Where a conversation is saved, if it is."""
    for everywhere in (False, True):
        for folder in project_folders(config, everywhere):
            if os.path.isfile(path := os.path.join(folder, f"{session_id}.jsonl")):
                return path
    return None


def sizes(config: Config, session_id: str) -> dict[str, int]:
    """The files of a conversation and of its subagents, with their lengths."""
    path = transcript_path(config, session_id)
    folders = os.walk(os.path.join(path.removesuffix(".jsonl"), "subagents")) if path else ()
    paths = [os.path.join(folder, name) for folder, _, names in folders for name in names]
    return {p: os.path.getsize(p) for p in filter(None, (path, *paths)) if p.endswith(".jsonl")}


def project_folder(config: Config) -> str:
    """Where new conversations go. Past the longest name, Claude Code adds a hash of its own."""
    name = config.env.get("CLAUDE_CODE_PROJECT_DIR_NAME", "")
    is_valid = 0 < len(name) <= 64 and all(c in "-_" or _is_plain(c) for c in name)
    if not (is_valid and config.env.get("CLAUDE_CONFIG_DIR")):
        cwd = os.fsencode(config.cwd).decode(errors="replace")
        name = "".join(c if _is_plain(c) else "-" if c <= "\uffff" else "--" for c in cwd)
    return os.path.join(config_folder(config), "projects", name[:_LONGEST_NAME])


def tail(path: str, marker: bytes) -> bytes | None:
    """The last whole line that holds `marker`, if it is near the end."""
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _PEEK))
        lines = file.read().split(b"\n")[:-1]
    return next((line for line in reversed(lines) if marker in line), None)


def project_folders(config: Config, everywhere: bool = False) -> list[str]:
    projects, name = os.path.split(own := project_folder(config))
    if not everywhere and len(name) < _LONGEST_NAME:
        return [own]
    return [path for path in _listing(projects) if everywhere or path.startswith(own)]


def _newest_first(config: Config) -> list[str]:
    folders = project_folders(config)
    paths = [path for folder in folders for path in _listing(folder) if is_id(_id(path))]
    paths = [path for path in paths if path.endswith(".jsonl")]
    if folders != [project_folder(config)]:  # cut short, the name may be another folder's too
        import json

        cwd = os.fsencode(f'"cwd":{json.dumps(config.cwd, ensure_ascii=False)}')
        paths = [path for path in paths if holds(path, cwd)]
    return sorted(paths, key=os.path.getmtime, reverse=True)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _listing(folder: str) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(folder)]
    except OSError:
        return []


def _id(path: str) -> str:
    return os.path.basename(path).removesuffix(".jsonl")


def _has_messages(path: str) -> bool:
    return holds(path, b'"type":"user"')


def holds(path: str, marker: bytes) -> bool:
    with open(path, "rb") as file:
        return any(marker in line for line in file)


def _title(path: str) -> str | None:
    import json

    try:
        return str(json.loads(tail(path, b'{"type":"custom-title"') or b"")["customTitle"]).lower()
    except (ValueError, KeyError):
        return None
