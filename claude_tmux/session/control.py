"""The caller's control requests that ask about Claude Code, or change it.

Interactive Claude Code changes its model, mode and servers only through commands that save the
user's settings. So we change them by resuming the conversation in a new process, between turns.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable

import msgspec

from claude_tmux.claude import commands, mcp, modes, settings
from claude_tmux.codec import Json, encode
from claude_tmux.errors import ControlError
from claude_tmux.options import Options
from claude_tmux.session.session import Session

Flags = dict[str, list[str] | None]  # None takes a flag away

_BYPASS = "--dangerously-skip-permissions"
_MAY_BYPASS = "--allow-dangerously-skip-permissions"


def _as_json(value: object) -> list[str]:
    return [encode(value).decode()]


def _as_text(value: object) -> list[str]:
    return [value if isinstance(value, str) else "\n\n".join(msgspec.convert(value, list[str]))]


def _as_switch(on: bool) -> list[str] | None:
    return [] if on else None


# The fields of `initialize` that stand for a flag.
_INITIALIZE: dict[str, tuple[str, Callable[..., list[str] | None]]] = {
    "agents": ("--agents", _as_json),
    "jsonSchema": ("--json-schema", _as_json),
    "systemPrompt": ("--system-prompt", _as_text),
    "appendSystemPrompt": ("--append-system-prompt", _as_text),
    "systemPromptSnapshot": ("--system-prompt-snapshot", lambda on: ["on" if on else "off"]),
    "excludeDynamicSections": ("--exclude-dynamic-system-prompt-sections", _as_switch),
    "forwardSubagentText": ("--forward-subagent-text", _as_switch),
    "title": ("--name", _as_text),
}
# Those that ask for nothing: a cache, and word of what the caller could display.
_HINTS = ("sdkMcpServerManifests", "sdkMcpServerManifestsOrigin", "supportedDialogKinds")


class _Matcher(msgspec.Struct, rename="camel"):
    """What `initialize` must give for a hook. A guard that we misread would be no guard."""

    hook_callback_ids: list[str]
    matcher: str | None = None
    timeout: float | None = None


class Control:
    def __init__(self, session: Session) -> None:
        self.restarting = False
        self._session = session
        self._given = session.options
        self._process = asyncio.Lock()  # it is not replaced while we talk to it
        self._deferred: Flags = {}
        self._disabled: set[str] = set()
        self._granted: dict[str, list[str]] = {}  # as under `permissions` in a settings file

    async def serve(self, request: Json, mid_turn: bool) -> Json:
        session = self._session
        match request:
            # With no lock: a start-up holds that, and waits for this server.
            case {"subtype": "mcp_message", "server_name": str(name)} if session.process.bridges:
                session.process.bridges.send(name, request.get("message"))
                return {}
        async with self._process:
            match request:
                case {"subtype": "initialize"}:
                    self._check_restart(mid_turn)
                    return await self._initialize(request)
                case {"subtype": "set_model"}:
                    self._check_restart(mid_turn, can_wait=True)
                    self._deferred["--model"] = [str(request.get("model") or "default")]
                    if not mid_turn:
                        await self._catch_up()
                case {"subtype": "set_permission_mode", "mode": mode}:
                    self._check_restart(mid_turn)
                    await session.open()
                    await self._restart(self._mode_flags(mode))
                    return {"mode": mode}
                case {"subtype": "mcp_toggle", "serverName": str(name), "enabled": bool(enabled)}:
                    self._check_restart(mid_turn)
                    await self._toggle(name, enabled)
                case {"subtype": "mcp_reconnect", "serverName": str(name)}:
                    self._check_restart(mid_turn)
                    await self._toggle(name, name not in self._disabled)
                case {"subtype": "mcp_status"}:
                    return {"mcpServers": list((await self._servers()).values())}
                case {"subtype": "get_context_usage"}:
                    await session.open()
                    relay = session.relay_link.relay
                    usage = await relay.call("session.usage", {"breakdown": "full"})
                    return dict(usage["context"]["breakdown"])
                case {"subtype": "stop_task", "task_id": str(task)}:
                    await self._stop_task(task)
                case _:
                    raise ControlError("claude-tmux cannot serve this request")
        return {}

    async def park(self) -> None:
        async with self._process:
            await self._catch_up()
            await self._session.park()

    async def catch_up(self) -> None:
        """Make the changes that had to wait for the end of a turn."""
        if self._deferred:
            async with self._process:
                await self._catch_up()

    def remember(self, permission: Json) -> None:
        """Note the rules and folders that an answer changes for this session: it may restart."""
        updates = permission.get("updatedPermissions")
        if permission.get("behavior") != "allow" or not isinstance(updates, list):
            return
        for update in updates:
            match update:
                case {"destination": "session", "rules": list(rules), "behavior": str(key)}:
                    named = [_rule(rule) for rule in rules if isinstance(rule, dict)]
                case {"destination": "session", "directories": list(named)}:
                    key = "additionalDirectories"
                case _:
                    continue
            verb = str(update.get("type"))
            before = [] if verb == "replaceRules" else self._granted.get(key, [])
            kept = [each for each in before if each not in named]
            self._granted[key] = kept if verb.startswith("remove") else kept + named

    # Restarting

    def _check_restart(self, mid_turn: bool, can_wait: bool = False) -> None:
        session = self._session
        if (session.prompted or mid_turn) and "--no-session-persistence" in session.options:
            raise ControlError("it takes a restart, and this conversation is not being saved")
        if session.rules.tasks.outstanding:
            raise ControlError("it takes a restart, which would end the background tasks")
        if (mid_turn or session.rules.turn) and not can_wait:
            raise ControlError("it takes a restart: ask again after the turn's result")

    async def _catch_up(self) -> None:
        if self._deferred and self._session.rules.settled:
            await self._restart({})

    async def _restart(self, flags: Flags) -> None:
        session = self._session
        mode = session.rules.session.get("permission_mode")  # an answer or a plan may have set it
        carried = self._mode_flags(mode) if mode and session.prompted else {}
        if self._disabled or self._granted or "--settings" in session.options:
            carried["--settings"] = _as_json(self._settings())
        flags, self._deferred = carried | self._deferred | flags, {}
        await self._reconfigure(session.options.changed(flags))

    async def _reconfigure(self, options: Options) -> None:
        session, results = self._session, self._session.rules.results
        self.restarting = True
        await session.reconfigure(options)
        self.restarting = False
        session.rules.results = results

    def _settings(self) -> Json:
        """The caller's `--settings`, with what has changed since."""
        merged = settings.callers(self._given)
        for key, added in self._granted.items():
            permissions = merged.setdefault("permissions", {})
            permissions[key] = permissions.get(key, []) + added
        if denied := [{"serverName": server} for server in sorted(self._disabled)]:
            merged["deniedMcpServers"] = merged.get("deniedMcpServers", []) + denied
        return merged

    def _mode_flags(self, mode: object) -> Flags:
        if mode not in (*modes.MODES, "manual"):
            raise ControlError(f"{mode!r} is not a permission mode")
        may_bypass = _MAY_BYPASS in self._given or self._session.began_in == modes.BYPASS
        if mode == "bypassPermissions" and not may_bypass:
            raise ControlError(f"the session was not launched with {_BYPASS}")
        return {"--permission-mode": [mode], _BYPASS: None, _MAY_BYPASS: _as_switch(may_bypass)}

    # The requests

    async def _initialize(self, request: Json) -> Json:
        session = self._session
        try:
            options = session.options.changed(_flags_of(request, session.options))
            options.hooks = request.get("hooks") or options.hooks
            msgspec.convert(options.hooks, dict[str, list[_Matcher]])
        except msgspec.ValidationError as error:
            raise ControlError(str(error)) from None
        if vars(options) != vars(session.options):
            await self._reconfigure(options)
        await session.open()
        link = session.relay_link
        listed, inventory = await asyncio.gather(
            link.relay.call("command.list"), link.take_inventory()
        )
        return {
            "commands": [
                {"name": command["name"], "description": command["description"]}
                for command in listed
                if commands.runs(command)
            ],
            "output_style": inventory["output_style"],
            "hook_on_failure_supported": True,
        }

    async def _stop_task(self, task: str) -> None:
        await self._session.open()
        try:
            await self._session.stop_task(task)
        except ControlError as error:
            if not re.search("No task found|is not running", str(error)):  # it may just have ended
                raise

    async def _toggle(self, name: str, enabled: bool) -> None:
        if name not in await self._servers():
            raise ControlError(f"Server not found: {name}")
        self._disabled = self._disabled - {name} if enabled else self._disabled | {name}
        await self._restart({})

    async def _servers(self) -> dict[str, Json]:
        await self._session.open()
        link = self._session.relay_link
        await link.servers.refresh()
        tools = await link.relay.call("tool.list")
        servers = {server["name"]: server for server in link.servers.statuses()}
        for name, server in servers.items():
            if server["status"] == "connected":
                server["tools"] = [{"name": tool} for tool in mcp.tools_of(name, tools)]
        return servers | {name: {"name": name, "status": "disabled"} for name in self._disabled}


def _flags_of(initialize: Json, options: Options) -> Flags:
    flags: Flags = {}
    for field, value in initialize.items():
        if value is None or field in ("subtype", "hooks", *_HINTS):
            continue
        if field in _INITIALIZE:
            flag, spell = _INITIALIZE[field]
            flags[flag] = spell(value)
        elif field == "sdkMcpServers":
            if names := sorted(msgspec.convert(value, set[str]) - set(mcp.named_servers(options))):
                config = {"mcpServers": {name: {"type": "sdk"} for name in names}}
                flags["--mcp-config"] = options.all("--mcp-config") + _as_json(config)
        elif value or field == "skills":  # an empty list of skills means that none may be used
            raise ControlError(f"claude-tmux cannot serve its field {field}")
    return flags


def _rule(rule: Json) -> str:
    """A permission rule, as a settings file spells it."""
    tool, content = str(rule.get("toolName")), rule.get("ruleContent")
    escaped = str(content).translate({ord(c): f"\\{c}" for c in "\\()"})
    return f"{tool}({escaped})" if content else tool
