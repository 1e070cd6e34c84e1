"""The files that Claude Code reads as it starts, and whether any has changed since.

The list is from tracing its system calls (2.1.358). Finding the files is done off the clock;
checking them is one `stat` each. A file that is missing counts too, and a folder's own time
shows what was added to it.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from claude_tmux.claude import history, settings
from claude_tmux.claude.mcp import enabled_plugins
from claude_tmux.claude.program import config_folder, find_claude, home
from claude_tmux.codec import decode, encode
from claude_tmux.options import Options
from claude_tmux.warm import Miss

MOST_FILES = 5000

_POLICY = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
_IN_POLICY = ("managed-settings.json", "managed-settings.d", "managed-mcp.json")
_IN_PROJECT = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".mcp.json")
_IN_DOT_CLAUDE = (
    *("settings.json", "settings.local.json", "CLAUDE.md", "AGENTS.md", "rules", "skills"),
    *("commands", "agents", "output-styles", "workflows", "routines"),
)
_FILE_FLAGS = (
    *("--settings", "--mcp-config", "--agents", "--plugin-dir"),
    *("--system-prompt-file", "--append-system-prompt-file"),
)
_NOT_READ = (".git", ".in_use", ".venv", "__pycache__", "node_modules")
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#\0])+)")

S = TypeVar("S")
Stamp = tuple[int, int, int, int] | None


def stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return max(found.st_ctime_ns, found.st_mtime_ns), found.st_mtime_ns, found.st_size, found.st_ino


class Stamps(dict[str, Stamp]):
    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__((path, stamp(path)) for path in paths)

    def check(self) -> None:
        for path, then in self.items():
            if stamp(path) != then:
                raise Miss(f"{path} has changed")


class Snapshot:
    """What the Claude Code that starts with these options, at time `started`, reads."""

    def __init__(self, options: Options, started: float) -> None:
        self._options = options
        self._day = date.today()
        self._claude = find_claude(options)
        self._folder = _identity(options.cwd)
        self._state = _state(options)
        self._files = _files(options)
        credentials = os.path.join(config_folder(options), ".credentials.json")
        self._stamps = Stamps([self._claude, credentials, *self._files])
        if len(self._files) > MOST_FILES:
            raise Miss(f"skills and plugins hold over {MOST_FILES} files, too many to check")
        for path, found in self._stamps.items():
            if found and started < found[0] / 1e9 <= time.time():
                raise Miss(f"{path} changed while Claude Code started")

    def check(self) -> None:
        options = self._options
        if _identity(options.cwd) != self._folder:
            raise Miss("the folder has been replaced")
        if find_claude(options) != self._claude:
            raise Miss("another `claude` comes first on PATH")
        self._stamps.check()
        if _state(options) != self._state:
            raise Miss("the account, trust or MCP servers in .claude.json have changed")
        if date.today() != self._day:
            raise Miss("the date has changed")

    def mentions(self, key: str) -> bool:
        """Whether any settings, a plugin's or a policy's among them, have this key anywhere."""
        texts = (_text(path) for path in self._files if path.endswith(".json"))
        theirs = encode(settings.callers(self._options)).decode()
        return f'"{key}"' in theirs or any(f'"{key}"' in text for text in texts)


def lineage(folder: str) -> list[str]:
    return [folder, *map(str, Path(folder).parents)]


def memory_index(options: Options, folder: str) -> str:
    """The auto memory of the project at `folder`."""
    there = options.changed({})
    there.env, there.cwd = options.env | {"CLAUDE_CONFIG_DIR": config_folder(options)}, folder
    return os.path.join(history.project_folder(there), "memory", "MEMORY.md")


def _files(options: Options) -> list[str]:
    found: dict[str, None] = {}
    pending = list(_roots(options))
    while pending and len(found) <= MOST_FILES:
        if (path := pending.pop()) not in found:
            found[path] = None
            pending += _children(path) if os.path.isdir(path) else _imports(path, options)
    return list(found)


def _roots(options: Options) -> Iterator[str]:
    config, join = config_folder(options), os.path.join
    added = [options.path(folder) for folder in options.all("--add-dir")]
    projects = [*lineage(options.cwd), *added, _POLICY]
    yield from (join(folder, name) for folder in projects for name in _IN_PROJECT)
    for folder in (config, *(join(project, ".claude") for project in projects)):
        yield from (join(folder, name) for name in _IN_DOT_CLAUDE)
    yield from (join(_POLICY, name) for name in _IN_POLICY)
    yield join(config, "remote-settings.json")
    yield from (memory_index(options, folder) for folder in lineage(options.cwd))
    for flag in _FILE_FLAGS:
        yield from (options.path(v) for v in options.all(flag) if not settings.is_inline(v))
    if enabled := enabled_plugins(options):
        yield (index := join(config, "plugins", "installed_plugins.json"))
        installed = _decoded(index, _Plugins).plugins
        yield from (copy.install_path for name in enabled for copy in installed.get(name, []))


def _children(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder) if name not in _NOT_READ]
    except OSError:
        return []


def _imports(path: str, options: Options) -> Iterator[str]:
    """The files that an instruction file names with `@`. They may well not exist."""
    if not path.endswith(".md") or {"skills", "commands", "agents"} & {*Path(path).parts[-4:-1]}:
        return
    for name in _IMPORT.findall(_text(path)):
        name = name.replace("\\ ", " ")
        name = home(options) + name[1:] if name.startswith("~/") else name
        for beside in {path, os.path.realpath(path)}:
            if not os.path.isdir(target := os.path.join(os.path.dirname(beside), name)):
                yield os.path.normpath(target)


def _text(path: str) -> str:
    try:
        return settings.read_text(path) if os.path.isfile(path) else ""
    except OSError:
        return ""


def _identity(folder: str) -> int | None:
    found = stamp(folder)
    return found and found[-1]


# Every Claude Code rewrites .claude.json as it starts and exits, so its time says nothing.
# These are the fields that shape a request. No other is decoded, and only a digest is kept.


class _Project(msgspec.Struct, rename="camel"):
    mcp_servers: Any = None
    enabled_mcp_servers: Any = None
    disabled_mcp_servers: Any = None
    disabled_mcpjson_servers: Any = None
    allowed_tools: Any = None
    has_trust_dialog_accepted: Any = None
    has_claude_md_external_includes_approved: Any = None


class _Account(msgspec.Struct, rename="camel"):
    account_uuid: Any = None
    organization_uuid: Any = None


class _State(msgspec.Struct, rename="camel"):
    mcp_servers: Any = None
    oauth_account: _Account | None = None
    projects: dict[str, _Project] = {}


class _Plugin(msgspec.Struct, rename="camel"):
    install_path: str


class _Plugins(msgspec.Struct):
    plugins: dict[str, list[_Plugin]] = {}


def _state(options: Options) -> bytes:
    folder = config_folder(options) if options.env.get("CLAUDE_CONFIG_DIR") else home(options)
    state = _decoded(os.path.join(folder, ".claude.json"), _State)
    projects = (state.projects.get(Path(p).as_posix(), _Project()) for p in lineage(options.cwd))
    fields = [value for project in projects for value in msgspec.structs.astuple(project)]
    parts = [value or None for value in (state.mcp_servers, state.oauth_account, *fields)]
    return hashlib.sha256(encode(parts)).digest()


def _decoded(path: str, kind: type[S]) -> S:
    try:
        return decode(_text(path) or "{}", msgspec.json.Decoder(kind))
    except msgspec.DecodeError:
        raise Miss(f"cannot make sense of {path}") from None
