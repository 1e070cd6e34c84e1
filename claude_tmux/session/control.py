"""The caller's control requests.

Interactive Claude Code changes its model, mode and servers only through commands that save the
user's settings. So we change them by resuming the conversation in a new process, between turns.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from claude_tmux.claude import commands, mcp, settings
from claude_tmux.claude.relay import CallError
from claude_tmux.codec import Json, encode
from claude_tmux.errors import ControlError
from claude_tmux.options import Options
from claude_tmux.session.session import Session

Changes = dict[str, list[str] | None]

_MODES = ("default", "manual", "acceptEdits", "auto", "bypassPermissions", "dontAsk", "plan")
_RESTARTING = ("initialize", "set_model", "set_permission_mode", "mcp_toggle", "mcp_reconnect")


def _as_json(value: object) -> list[str]:
    return [encode(value).decode()]


def _as_text(value: str | list[str]) -> list[str]:
    return [value if isinstance(value, str) else "\n\n".join(value)]


# The fields of `initialize` that stand for a flag.
_INITIALIZE: dict[str, tuple[str, Callable[..., list[str] | None]]] = {
    "agents": ("--agents", _as_json),
    "jsonSchema": ("--json-schema", _as_json),
    "systemPrompt": ("--system-prompt", _as_text),
    "appendSystemPrompt": ("--append-system-prompt", _as_text),
    "systemPromptSnapshot": ("--system-prompt-snapshot", lambda on: ["on" if on else "off"]),
    "excludeDynamicSections": (
        "--exclude-dynamic-system-prompt-sections",
        lambda on: [] if on else None,
    ),
    "forwardSubagentText": ("--forward-subagent-text", lambda on: [] if on else None),
}


class Control:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._deferred: Changes = {}
        self._disabled: set[str] = set()
        self._settings = session.options  # as they were before any server was disabled

    @staticmethod
    def must_queue(request: Json) -> bool:
        """Whether the prompts that follow a request must wait for it."""
        return request.get("subtype") in _RESTARTING

    async def serve(self, request: Json, mid_turn: bool) -> Json:
        session = self._session
        busy = mid_turn or not session.rules.settled
        try:
            match request:
                case {"subtype": "set_model"}:
                    return await self._set_model(request.get("model"), busy)
                case {"subtype": subtype} if subtype in _RESTARTING and busy:
                    raise ControlError("this works only between turns, with no background task")
                case {"subtype": "initialize"}:
                    return await self._initialize(request)
                case {"subtype": "set_permission_mode", "mode": mode}:
                    return await self._set_mode(mode)
                case {"subtype": "mcp_toggle", "serverName": str(name), "enabled": bool(enabled)}:
                    return await self._toggle(name, enabled)
                case {"subtype": "mcp_reconnect", "serverName": str(name)}:
                    return await self._toggle(name, True)
                case {"subtype": "mcp_message", "server_name": str(name)} if (
                    session.process.bridges
                ):
                    session.process.bridges.send(name, request.get("message"))
                    return {}
                case {"subtype": "interrupt"}:
                    return await self._when_open(lambda: session.interrupt(mid_turn)) or {}
                case {"subtype": "mcp_status"}:
                    return await self._when_open(self._mcp_status) or {}
                case {"subtype": "get_context_usage"}:
                    return await self._when_open(self._context_usage) or {}
                case {"subtype": "stop_task", "task_id": str(task)}:
                    return await self._when_open(lambda: session.stop_task(task)) or {}
        except CallError as error:
            raise ControlError(str(error)) from None
        raise ControlError("claude-tmux cannot serve this request")

    async def catch_up(self) -> None:
        """Make the changes that had to wait for the end of a turn."""
        if self._deferred and self._session.rules.settled:
            await self._restart({})

    async def _when_open(self, work: Callable[[], Awaitable[Json | None]]) -> Json | None:
        await self._session.open()
        return await work()

    async def _restart(self, changes: Changes, options: Options | None = None) -> None:
        changes, self._deferred = self._deferred | changes, {}
        session = self._session
        if (mode := session.rules.session.get("permission_mode")) and session.prompted:
            changes.setdefault("--permission-mode", [mode])  # a permission's answer may set it
        await session.reconfigure((options or session.options).changed(changes))

    async def _initialize(self, request: Json) -> Json:
        session, changes = self._session, {}
        for field, value in request.items():
            if field in _INITIALIZE and value is not None:
                flag, spell = _INITIALIZE[field]
                changes[flag] = spell(value)
            elif field == "sdkMcpServers" and value:
                names = set(value) - set(mcp.named_servers(session.options))
                config = {"mcpServers": {name: {"type": "sdk"} for name in sorted(names)}}
                changes["--mcp-config"] = session.options.all("--mcp-config") + _as_json(config)
            elif field not in ("subtype", "hooks") and (value or field == "skills"):
                raise ControlError(f"claude-tmux cannot serve its field {field}")
        options = session.options.changed(changes)
        options.hooks = request.get("hooks") or {}
        if vars(options) != vars(session.options):
            await session.reconfigure(options)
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

    async def _set_model(self, model: object, busy: bool) -> Json:
        if self._session.rules.tasks.outstanding:
            raise ControlError("this works only with no background task")
        self._deferred["--model"] = [str(model or "default")]
        if not busy:
            await self._restart({})
        return {}

    async def _set_mode(self, mode: object) -> Json:
        options = self._session.options
        if mode not in _MODES:
            raise ControlError(f"{mode!r} is not a permission mode")
        could_bypass = (
            settings.permission_mode(options) == "bypassPermissions"
            or "--allow-dangerously-skip-permissions" in options
        )
        if mode == "bypassPermissions" and not could_bypass:
            raise ControlError("the session was not launched with --dangerously-skip-permissions")
        await self._restart(
            {
                "--permission-mode": [str(mode)],
                "--dangerously-skip-permissions": None,
                "--allow-dangerously-skip-permissions": [] if could_bypass else None,
            }
        )
        return {"mode": mode}

    async def _toggle(self, name: str, enabled: bool) -> Json:
        await self._session.open()
        if name not in (server["name"] for server in (await self._mcp_status())["mcpServers"]):
            raise ControlError(f"Server not found: {name}")
        self._disabled = self._disabled - {name} if enabled else self._disabled | {name}
        theirs = settings.callers(self._settings)
        denied = [{"serverName": server} for server in sorted(self._disabled)]
        theirs["deniedMcpServers"] = theirs.get("deniedMcpServers", []) + denied
        await self._restart({"--settings": _as_json(theirs)})
        return {}

    async def _mcp_status(self) -> Json:
        link = self._session.relay_link
        await link.servers.refresh()
        tools = await link.relay.call("tool.list")
        servers = {server["name"]: server for server in link.servers.statuses()}
        for name, server in servers.items():
            if server["status"] == "connected":
                server["tools"] = [{"name": tool} for tool in mcp.tools_of(name, tools)]
        servers |= {name: {"name": name, "status": "disabled"} for name in self._disabled}
        return {"mcpServers": list(servers.values())}

    async def _context_usage(self) -> Json:
        usage = await self._session.relay_link.relay.call("session.usage", {"breakdown": "full"})
        return dict(usage["context"]["breakdown"])
