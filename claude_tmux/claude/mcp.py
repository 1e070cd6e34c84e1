"""Waiting for MCP servers, as print mode does and interactive mode does not."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from claude_tmux.claude import settings
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.program import state_file
from claude_tmux.claude.relay import Call, Plugin
from claude_tmux.claude.state_file import Project, State, lineage
from claude_tmux.codec import Json, decode
from claude_tmux.config import Config
from claude_tmux.waiting import Changes, first, in_thread

S = TypeVar("S", State, Project)

# Seconds. Print mode waits long for servers named by --mcp-config, and briefly for others.
_NAMED, _OTHERS = 30, 2
# A plugin's servers are announced just after the start, but never one that is off or a duplicate.
_PLUGINS_ANNOUNCE = 0.5
# Claude Code takes new tools up on a short timer, and logs nothing of it (2.1.358).
_TAKEN_UP = 0.1
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_STATUSES = {"auth": "needs-auth", "disabled": "disabled", "policy": "disabled"}


class McpServers:
    def __init__(self, call: Callable[[Call, str], asyncio.Future[Any]], config: Config) -> None:
        self._call = call
        self._config = config
        self._connections: dict[str, asyncio.Future[Any]] = {}
        self._changes = Changes()

    def announced(self, name: str) -> None:
        if name not in self._connections:
            self._connections[name] = self._call("mcp.connect", name)
            self._changes.notify()

    async def refresh(self) -> None:
        """Look again at the servers that are not still starting. One may have died."""
        settled = [name for name, connection in self._connections.items() if connection.done()]
        again = {name: self._call("mcp.connect", name) for name in settled}
        self._connections |= again
        await asyncio.gather(*again.values(), return_exceptions=True)

    async def wait(self, plugins: list[Plugin]) -> None:
        """Wait until each server has connected, failed or had its time."""
        config, loop = self._config, asyncio.get_running_loop()
        expected = {f"plugin:{each.name}:{name}" for each in plugins for name in each.servers}
        if expected - set(self._connections):
            announced = self._changes.until(lambda: expected <= set(self._connections))
            await first(announced, asyncio.sleep(_PLUGINS_ANNOUNCE))
        began, named = loop.time(), named_servers(config)
        long = config.number("MCP_TIMEOUT", _NAMED * 1000) / 1000
        for name, connection in list(self._connections.items()):
            patience = began + (long if name in named else _OTHERS) - loop.time()
            await asyncio.wait([connection], timeout=max(0, patience))

    def statuses(self) -> list[Json]:
        return [{"name": name, **_status(each)} for name, each in self._connections.items()]


async def until_connected(config: Config, log: DebugLog) -> None:
    """`McpServers.wait` for where there is no relay, and only the debug log tells of servers."""
    named, long = set(named_servers(config)), config.number("MCP_TIMEOUT", _NAMED * 1000) / 1000

    def starting(names: Iterable[str]) -> list[str]:
        return [name for name in names if log.servers.get(name) is False]

    def have_begun() -> bool:
        return expected <= {name.rpartition(":")[2] for name in log.servers} | log.servers.keys()

    expected = named | await in_thread(lambda: _configured(config))
    await first(log.until(have_begun), asyncio.sleep(_OTHERS))
    await asyncio.gather(
        first(log.until(lambda: not starting(named)), asyncio.sleep(long)),
        first(log.until(lambda: not starting(log.servers)), asyncio.sleep(_OTHERS)),
    )
    if log.servers:
        await asyncio.sleep(_TAKEN_UP)


def _configured(config: Config) -> set[str]:
    """The servers that are likely to start. A wrong guess only costs time."""
    if config.given("strict_mcp_config") is not None:
        return set()

    def decoded(path: str, kind: type[S]) -> S:
        try:
            return decode(settings.read_text(path), msgspec.json.Decoder(kind))
        except (OSError, msgspec.DecodeError):
            return kind()

    state = decoded(state_file(config), State)
    folders = (*lineage(config.cwd), *settings.plugin_folders(config))
    projects = [*state.around(config), *(decoded(f"{f}/.mcp.json", Project) for f in folders)]
    listed = (each.mcp_servers or () for each in projects)
    off = (
        n
        for p in projects
        for n in (*(p.disabled_mcp_servers or ()), *(p.disabled_mcpjson_servers or ()))
    )
    return set(state.mcp_servers or ()).union(*listed) - set(off)


def _status(connection: asyncio.Future[Any]) -> Json:
    if not connection.done():
        return {"status": "pending"}
    if error := connection.exception():
        return {"status": "failed", "error": str(error)}
    outcome = connection.result()
    if outcome["isConnected"]:
        return {"status": "connected"}
    return {"status": _STATUSES.get(outcome["reason"], "failed"), "error": outcome["message"]}


def split_name(tool: str) -> tuple[str, str]:
    """The server and its own name for a tool."""
    server, _, name = tool.removeprefix("mcp__").partition("__")
    return server, name


def expanded(text: str, config: Config) -> str:
    """A string of a server's configuration, with its variables' values."""
    return _VARIABLE.sub(lambda found: config.variable(found[1]) or found[2] or "", text)


def tools_of(server: str, tools: list[str]) -> list[str]:
    prefix = f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__"
    return [tool.removeprefix(prefix) for tool in tools if tool.startswith(prefix)]


def named_servers(config: Config) -> Json:
    """The servers in `--mcp-config`. Claude Code reports a bad value itself."""
    servers: Json = {}
    for value in config.mcp_config:
        try:
            text = value if settings.is_inline(value) else settings.read_text(config.path(value))
            servers |= decode(text)["mcpServers"]
        except (OSError, msgspec.DecodeError, KeyError, TypeError):
            continue
    return servers


def enabled_plugins(config: Config) -> list[str]:
    chosen: Json = {}
    for source in reversed(settings.by_source(config, "enabledPlugins").values()):
        chosen |= source if isinstance(source, dict) else {}
    return [name for name, enabled in chosen.items() if enabled]
