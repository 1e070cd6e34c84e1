"""The client's control requests that ask about Claude Code, or change it: see `_SERVED`.

Interactive Claude Code changes its model, mode and servers only through commands that save the
user's settings. So we change them by resuming the conversation in a new process, between turns.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from claude_tmux.claude import mcp, modes, settings
from claude_tmux.codec import Json, encode
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError
from claude_tmux.rules.events import TaskStopped
from claude_tmux.runner.run import Run


def _as_json(value: object) -> str:
    return encode(value).decode()


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "\n\n".join(msgspec.convert(value, list[str]))


# The fields of `initialize` that stand for a flag: its field, and how to spell the value, if any.
_INITIALIZE: dict[str, tuple[str, Callable[[object], str] | None]] = {
    "agents": ("agents", _as_json),
    "jsonSchema": ("json_schema", _as_json),
    "systemPrompt": ("system_prompt", _as_text),
    "appendSystemPrompt": ("append_system_prompt", _as_text),
    "systemPromptSnapshot": ("system_prompt_snapshot", lambda on: "on" if on else "off"),
    "excludeDynamicSections": ("exclude_dynamic_system_prompt_sections", None),
    "forwardSubagentText": ("forward_subagent_text", None),
    "title": ("name", _as_text),
}
# Those that ask for nothing: a cache, and word of what the caller could display.
_HINTS = ("sdkMcpServerManifests", "sdkMcpServerManifestsOrigin", "supportedDialogKinds")


class _Matcher(msgspec.Struct, rename="camel"):
    """What `initialize` must give for a hook. One that we misread would let everything pass."""

    hook_callback_ids: list[str]
    matcher: str | None = None
    timeout: float | None = None


class Requests:
    def __init__(self, run: Run) -> None:
        self.is_restarting = False
        self.deferred = ""  # a model that has to wait for the end of the turn
        self._run = run
        self._given = run.config
        self._process = asyncio.Lock()  # it is not replaced while we talk to it
        self._mid_turn = False
        self._disabled: set[str] = set()

    async def serve(self, request: Json, mid_turn: bool) -> Json:
        subtype = str(request.get("subtype"))
        # With no lock: a start-up holds that, and waits for this server.
        if subtype == "mcp_message" and (send := self._run.driver.queries.to_server):
            send(str(request.get("server_name")), request.get("message"))
            return {}
        if subtype not in _SERVED:
            raise ControlError("claude-tmux cannot serve this request")
        async with self._process:
            self._mid_turn = mid_turn
            try:
                return await _SERVED[subtype](self, request) or {}
            except msgspec.ValidationError as error:
                raise ControlError(str(error)) from None

    async def park(self) -> None:
        await self.catch_up()
        async with self._process:
            await self._run.park()

    async def catch_up(self) -> None:
        if self.deferred and self._run.rules.settled:
            async with self._process:
                await self._restart()

    # The requests

    async def initialize(self, request: Json) -> Json:
        run = self._run
        self._check_restart()
        if vars(config := _initialized(run.config, request)) != vars(run.config):
            await self._reconfigure(config)
        await run.open()
        queries = run.driver.queries
        commands, described = await asyncio.gather(queries.commands(), queries.describe())
        style = described["output_style"]
        return {"commands": commands, "output_style": style, "hook_on_failure_supported": True}

    async def set_model(self, request: Json) -> None:
        self._check_restart(can_wait=True)
        self.deferred = str(request.get("model") or "default")
        if not self._mid_turn and self._run.rules.settled:
            await self._restart()

    async def set_permission_mode(self, request: Json) -> Json:
        self._check_restart()
        if (mode := request.get("mode")) not in (*modes.MODES, "manual"):
            raise ControlError(f"{mode!r} is not a permission mode")
        await self._run.open()
        if mode == modes.BYPASS and not self._may_bypass:
            raise ControlError("the session was not launched with --dangerously-skip-permissions")
        await self._restart(mode)
        return {"mode": mode}

    async def mcp_toggle(self, request: Json) -> None:
        """To reconnect is to leave it as it is, in a new process."""
        self._check_restart()
        name = msgspec.convert(request.get("serverName"), str)
        if name not in [each["name"] for each in (await self.mcp_status({}))["mcpServers"]]:
            raise ControlError(f"Server not found: {name}")
        enabled = request.get("enabled", name not in self._disabled)
        self._disabled = self._disabled - {name} if enabled else self._disabled | {name}
        await self._restart()

    async def mcp_status(self, request: Json) -> Json:
        await self._run.open()
        servers = {each["name"]: each for each in await self._run.driver.queries.mcp_status()}
        servers |= {name: {"name": name, "status": "disabled"} for name in self._disabled}
        return {"mcpServers": list(servers.values())}

    async def get_context_usage(self, request: Json) -> Json:
        await self._run.open()
        return await self._run.driver.queries.context_usage("full")

    async def stop_task(self, request: Json) -> None:
        task = msgspec.convert(request.get("task_id"), str)
        await self._run.open()
        if await self._run.driver.queries.stop_task(task):
            self._run.receive(TaskStopped(task))

    # Restarting

    @property
    def _may_bypass(self) -> bool:
        return self._given.may_bypass or self._run.first_mode == modes.BYPASS

    def _check_restart(self, can_wait: bool = False) -> None:
        run = self._run
        if (run.prompted or self._mid_turn) and run.config.no_session_persistence:
            raise ControlError("it takes a restart, and this conversation is not being saved")
        if run.rules.tasks.outstanding:
            raise ControlError("it takes a restart, which would end the background tasks")
        if (self._mid_turn or run.rules.turn) and not can_wait:
            raise ControlError("it takes a restart: ask again after the turn's result")

    async def _restart(self, mode: str | None = None) -> None:
        run, config = self._run, self._run.config
        # An answer or an approved plan may have changed the mode.
        if mode := mode or (run.rules.session.get("permission_mode") if run.prompted else None):
            config = replace(
                config, permission_mode=mode, bypass=False, may_bypass=self._may_bypass
            )
        if self.deferred:
            config, self.deferred = config.with_flag("model", (self.deferred,)), ""
        if self._disabled or run.grants or config.settings:
            config = replace(config, settings=_as_json(self._settings()))
        await self._reconfigure(config)

    async def _reconfigure(self, config: Config) -> None:
        self.is_restarting = True
        await self._run.reconfigure(config)
        self.is_restarting = False

    def _settings(self) -> Json:
        """The caller's own settings, with what has changed since."""
        merged = settings.callers(self._given)
        for key, added in self._run.grants.items():
            permissions = merged.setdefault("permissions", {})
            permissions[key] = permissions.get(key, []) + added
        if denied := [{"serverName": server} for server in sorted(self._disabled)]:
            merged["deniedMcpServers"] = merged.get("deniedMcpServers", []) + denied
        return merged


# `interrupt` and `end_session` concern the call's prompts, and are in call.py.
_SERVED: dict[str, Callable[[Requests, Json], Awaitable[Json | None]]] = {
    "initialize": Requests.initialize,
    "set_model": Requests.set_model,
    "set_permission_mode": Requests.set_permission_mode,
    "mcp_toggle": Requests.mcp_toggle,
    "mcp_reconnect": Requests.mcp_toggle,
    "mcp_status": Requests.mcp_status,
    "get_context_usage": Requests.get_context_usage,
    "stop_task": Requests.stop_task,
}


def _initialized(config: Config, request: Json) -> Config:
    for name, value in request.items():
        if value is None or name in ("subtype", *_HINTS):
            continue
        if name in _INITIALIZE:
            field, spell = _INITIALIZE[name]
            if spell or value:
                config = config.with_flag(field, (spell(value),) if spell else ())
        elif name == "hooks":
            msgspec.convert(value, dict[str, list[_Matcher]])
            config = replace(config, hooks=value or config.hooks)
        elif name == "sdkMcpServers":
            if names := sorted(msgspec.convert(value, set[str]) - set(mcp.named_servers(config))):
                servers = {"mcpServers": {name: {"type": "sdk"} for name in names}}
                config = replace(config, mcp_config=(*config.mcp_config, _as_json(servers)))
        elif value or name == "skills":  # an empty list of skills means that none may be used
            raise ControlError(f"claude-tmux cannot serve its field {name}")
    return config
