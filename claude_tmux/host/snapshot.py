"""The files that Claude Code reads as it starts, and whether any has changed since.

The list is from tracing its system calls (2.1.358). Finding the files is done off the clock;
checking them is one `stat` each. A file that is missing counts too, and a folder's own time
shows what was added to it.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from claude_tmux.claude import history, late, settings
from claude_tmux.claude.mcp import enabled_plugins, expanded, named_servers
from claude_tmux.claude.program import config_folder, find_claude, home, state_file
from claude_tmux.claude.state_file import Project, State, lineage
from claude_tmux.codec import decode, encode
from claude_tmux.config import Config, replace
from claude_tmux.host import Miss

MOST_FILES = 5000

_IN_POLICY = ("managed-settings.json", "managed-settings.d", "managed-mcp.json")
_IN_PROJECT = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".mcp.json")
_IN_DOT_CLAUDE = (
    *("settings.json", "settings.local.json", "CLAUDE.md", "AGENTS.md", "rules", "skills"),
    *("commands", "agents", "output-styles", "workflows", "routines"),
)
_FILE_FLAGS = (
    *("settings", "mcp_config", "agents"),
    *("system_prompt_file", "append_system_prompt_file"),
)
_NOT_READ = (".git", ".in_use", ".venv", "__pycache__", "node_modules")
_IMPORT = re.compile(r"(?<![^\s*_~>(\[])@((?:\\ |[^\s#\0])+)")
_AFTER_IMPORT = "*_~)].,:;!?"  # Markdown around it, or the end of its sentence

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
        for path, then in self.copy().items():
            if stamp(path) != then:
                raise Miss(f"{path} has changed")


class Snapshot:
    """What the Claude Code that starts with these config, at time `started`, reads."""

    def __init__(self, config: Config, started: float) -> None:
        self._config = config
        self.is_confirmed = False  # Claude Code has added the instruction files that it read
        self._day = date.today()
        self._claude = find_claude(config)
        self._folder = _identity(config.cwd)
        self._state = _state(config)
        self._files = files_under(_roots(config), config)
        credentials = os.path.join(config_folder(config), ".credentials.json")
        if len(self._files) > MOST_FILES:
            raise Miss(f"skills and plugins hold over {MOST_FILES} files, too many to check")
        self._started, self._stamps = started, Stamps([])
        self.add([self._claude, credentials, *self._files])
        self.early_variables = self._early_variables()

    @property
    def paths(self) -> list[str]:
        return list(self._stamps)

    def add(self, paths: Iterable[str]) -> None:
        """Check these too. Claude Code has read them, or will have."""
        for path, found in Stamps(p for p in paths if p not in self._stamps).items():
            if found and self._started < found[0] / 1e9 <= time.time():
                raise Miss(f"{path} changed while Claude Code started")
            self._stamps[path] = found

    def check(self) -> None:
        config = self._config
        if _identity(config.cwd) != self._folder:
            raise Miss("the folder has been replaced")
        if find_claude(config) != self._claude:
            raise Miss("another `claude` comes first on PATH")
        self._stamps.check()
        if _state(config) != self._state:
            raise Miss("the account, trust or MCP servers in .claude.json have changed")
        if date.today() != self._day:
            raise Miss("the date has changed")

    def mentions(self, key: str) -> bool:
        """Whether any settings, a plugin's or a policy's among them, have this key anywhere."""
        return any(f'"{key}"' in text for text in self._texts())

    def check_variables(self, config: Config) -> None:
        """Those that are handed over late, for a call with this config."""
        for name in self.early_variables:
            if config.env.get(name) != self._config.env.get(name):
                raise Miss(f"${name} has changed, and an MCP server or the settings use it")

    def _texts(self) -> Iterator[str]:
        yield encode(settings.callers(self._config)).decode()
        yield from (settings.text_if_any(path) for path in self._files if path.endswith(".json"))

    def _early_variables(self) -> list[str]:
        config = self._config
        used = set(re.findall(r"\$\{(\w+)", repr(list(_servers(config)))))
        for text in self._texts():  # a plugin's servers too, and the keys of `env`
            used.update(re.findall(r'"(\w+)"\s*:', text))
            if '"hooks"' not in text or '"mcpServers"' in text:  # a hook gets the late value
                used.update(re.findall(r"\$\{(\w+)", text))
        return [name for name in late.names(config) if name in used]


def memory_index(config: Config, folder: str) -> str:
    """The auto memory of the project at `folder`."""
    project = os.path.basename(history.project_folder(replace(config, cwd=folder)))
    return os.path.join(config_folder(config), "projects", project, "memory", "MEMORY.md")


def files_under(roots: Iterable[str], config: Config) -> list[str]:
    """These files and folders, with what they hold or import."""
    found: dict[str, None] = {}
    pending = list(roots)
    while pending and len(found) <= MOST_FILES:
        if (path := pending.pop()) not in found:
            found[path] = None
            pending += _children(path) if os.path.isdir(path) else _imports(path, config)
    return list(found)


def _roots(config: Config) -> Iterator[str]:
    own, join = config_folder(config), os.path.join
    checkout = settings.main_checkout(config.cwd)
    added = [config.path(folder) for folder in config.add_dirs]
    projects = [*lineage(config.cwd), checkout, *added, settings.POLICY_FOLDER]
    yield from (join(folder, name) for folder in projects for name in _IN_PROJECT)
    for folder in (own, *(join(project, ".claude") for project in projects)):
        yield from (join(folder, name) for name in _IN_DOT_CLAUDE)
    yield from (join(settings.POLICY_FOLDER, name) for name in _IN_POLICY)
    yield join(own, "remote-settings.json")
    yield from (memory_index(config, folder) for folder in (checkout, *lineage(config.cwd)))
    for folder in settings.by_source(config, "autoMemoryDirectory").values():
        yield join(_expanded(str(folder), config), "MEMORY.md")
    yield from _server_programs(config)
    for flag in _FILE_FLAGS:
        yield from (config.path(v) for v in config.given(flag) or () if not settings.is_inline(v))
    yield from settings.plugin_folders(config)
    if enabled := enabled_plugins(config):
        yield join(own, "plugins", "installed_plugins.json")
        yield from _marketplace_files(own, enabled)


def _marketplace_files(own: str, enabled: list[str]) -> Iterator[str]:
    """A marketplace's list of plugins. Those of a marketplace that is a folder are read there."""
    yield (index := os.path.join(own, "plugins", "known_marketplaces.json"))
    for name, market in _decoded(index, dict[str, _Marketplace]).items():
        root = market.install_location
        yield (listing := os.path.join(root, ".claude-plugin", "marketplace.json"))
        for plugin in _decoded(listing, _Listing).plugins:
            if isinstance(plugin.source, str) and f"{plugin.name}@{name}" in enabled:
                yield os.path.join(root, plugin.source)


def _servers(config: Config) -> Iterator[Any]:
    state = _decoded(state_file(config), State)
    shared = [_decoded(os.path.join(p, ".mcp.json"), Project) for p in lineage(config.cwd)]
    configs = [each.mcp_servers for each in (*shared, *state.around(config))]
    for servers in (named_servers(config), state.mcp_servers, *configs):
        yield from servers.values() if isinstance(servers, dict) else ()


def _server_programs(config: Config) -> Iterator[str]:
    """The files that the commands of MCP servers name."""
    for server in _servers(config):
        match server:
            case {"command": str(command)}:
                words = [command, *map(str, server.get("args") or [])]
                yield from filter(os.path.isfile, (_expanded(w, config) for w in words))
                yield from filter(None, [shutil.which(command, path=config.env.get("PATH"))])


def _expanded(word: str, config: Config) -> str:
    word = expanded(word, config)
    return config.path(home(config) + word[1:] if word.startswith("~/") else word)


def _children(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder) if name not in _NOT_READ]
    except OSError:
        return []


def _imports(path: str, config: Config) -> Iterator[str]:
    """The files that an instruction file names with `@`. They may well not exist."""
    if not path.endswith(".md") or {"skills", "commands", "agents"} & {*Path(path).parts[-4:-1]}:
        return
    found = _IMPORT.findall(settings.text_if_any(path))
    for name in {*found, *(each.rstrip(_AFTER_IMPORT) for each in found)}:
        name = name.replace("\\ ", " ")
        name = home(config) + name[1:] if name.startswith("~/") else name
        for beside in {path, os.path.realpath(path)}:
            if not os.path.isdir(target := os.path.join(os.path.dirname(beside), name)):
                yield os.path.normpath(target)


def _identity(folder: str) -> int | None:
    found = stamp(folder)
    return found and found[-1]


class _Marketplace(msgspec.Struct, rename="camel"):
    install_location: str


class _Listed(msgspec.Struct):
    name: str
    source: Any = None


class _Listing(msgspec.Struct):
    plugins: list[_Listed] = []


def _state(config: Config) -> bytes:
    """Every Claude Code rewrites .claude.json, so its time says nothing. Only a digest is kept."""
    state = _decoded(state_file(config), State)
    fields = [v for project in state.around(config) for v in msgspec.structs.astuple(project)]
    parts = [value or None for value in (state.mcp_servers, state.oauth_account, *fields)]
    return hashlib.sha256(encode(parts)).digest()


def _decoded(path: str, kind: type[S]) -> S:
    try:
        return decode(settings.text_if_any(path) or "{}", msgspec.json.Decoder(kind))
    except msgspec.DecodeError:
        raise Miss(f"cannot make sense of {path}") from None
