"""The client's control requests that ask about Claude Code, or change it: see `_SERVED`.

Interactive Claude Code changes its model, settings and servers only through commands that save the
user's settings. So we change them by resuming the conversation in a new process, between turns.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from claude_tmux.claude import modes, settings
from claude_tmux.claude.extras import CHECKPOINTS
from claude_tmux.codec import Json, present
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError
from claude_tmux.rules.events import ModeChanged, TaskStopped, now
from claude_tmux.runner import initialize
from claude_tmux.runner.initialize import as_json
from claude_tmux.runner.run import Run
from claude_tmux.waiting import Background

# The settings that a flag would outrank, with its field.
_OUTRANKED = {"model": "model", "effortLevel": "effort", "agent": "agent"}
# These restrict nothing, so a change may wait for the end of the turn.
_CAN_WAIT = {
    *("model", "effortLevel", "fastMode"),
    *("outputStyle", "alwaysThinkingEnabled", "ultracode"),
}


class Requests:
    def __init__(self, run: Run) -> None:
        self.is_restarting = False
        self.deferred = False  # a change has to wait for the end of the turn
        self._run = run
        self._wanted = run.config  # with the changes so far, but for those below
        self._may_bypass = run.config.may_bypass
        self._servers: Json = {}  # those of `mcp_set_servers`
        self._disabled: set[str] = set()
        self._process = asyncio.Lock()  # it is not replaced while we talk to it
        self._mid_turn = False
        self._switches = Background(run.fail)
        self._switch = asyncio.Lock()

    async def serve(self, request: Json, mid_turn: bool) -> Json:
        subtype = str(request.get("subtype"))
        # With no lock: a start-up holds that, and waits for this server.
        if subtype == "mcp_message" and (send := self._run.driver.queries.to_server):
            send(str(request.get("server_name")), request.get("message"))
            return {}
        if subtype in _FOR_DISPLAY:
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
        await self._switches.wait()
        if self.deferred and self._run.rules.settled:
            async with self._process:
                await self._restart()

    async def close(self) -> None:
        await self._switches.cancel()

    # Questions

    async def initialize(self, request: Json) -> Json:
        run = self._run
        if vars(wanted := initialize.applied(self._wanted, request)) != vars(self._wanted):
            self._check_restart()
            self._wanted = wanted
            await self._reconfigure(self._config())
        if not request.get(initialize.BRIEF):
            await run.driver.queries.look_ahead()
        await run.open()
        about = {} if request.get(initialize.BRIEF) else await run.driver.queries.about()
        return about | initialize.confirmations(request)

    async def list_models(self, request: Json) -> Json:
        return {"models": (await self.initialize({}))["models"]}

    async def get_settings(self, request: Json) -> Json:
        await self._run.open()
        return await self._run.driver.queries.settings()

    async def mcp_status(self, request: Json) -> Json:
        await self._run.open()
        servers = {each["name"]: each for each in await self._run.driver.queries.mcp_status()}
        servers |= {name: {"name": name, "status": "disabled"} for name in self._disabled}
        return {"mcpServers": list(servers.values())}

    async def get_context_usage(self, request: Json) -> Json:
        await self._run.open()
        detail = "summary" if request.get("detail") == "summary" else "full"
        return await self._run.driver.queries.context_usage(detail)

    # Changes that take a restart

    async def set_model(self, request: Json) -> None:
        model = str(request.get("model") or "default")
        await self._change(self._wanted.with_flag("model", (model,)))

    async def set_max_thinking_tokens(self, request: Json) -> None:
        tokens = msgspec.convert(request.get("max_thinking_tokens"), int | None)
        config = self._wanted.without_flags("max_thinking_tokens", "thinking")
        if tokens is not None:
            config = config.with_flag("max_thinking_tokens", (str(tokens),))
        if "thinking_display" in request:
            config = config.without_flags("thinking_display")
        if display := request.get("thinking_display"):
            config = config.with_flag("thinking_display", (str(display),))
        await self._change(config)

    async def apply_flag_settings(self, request: Json) -> None:
        given = msgspec.convert(request.get("settings"), Json)
        config = self._wanted.without_flags(*(_OUTRANKED.get(key, "") for key in given))
        merged = present(settings.callers(config) | given)
        if given.get("effortLevel") == "max":  # which a settings file cannot hold
            config = config.with_flag("effort", (merged.pop("effortLevel"),))
        await self._change(replace(config, settings=as_json(merged)), given.keys() <= _CAN_WAIT)

    async def mcp_set_servers(self, request: Json) -> Json:
        self._check_restart()
        servers = msgspec.convert(request.get("servers"), dict[str, Json])
        before, self._servers = self._servers, servers
        await self._restart()
        statuses = (await self.mcp_status({}))["mcpServers"]
        return {
            "added": [name for name in servers if servers[name] != before.get(name)],
            "removed": [name for name in before if name not in servers],
            "errors": {
                s["name"]: s["error"] for s in statuses if s["name"] in servers and "error" in s
            },
        }

    async def mcp_toggle(self, request: Json) -> None:
        """To reconnect is to leave it as it is, in a new process."""
        self._check_restart()
        name = msgspec.convert(request.get("serverName"), str)
        if name not in [each["name"] for each in (await self.mcp_status({}))["mcpServers"]]:
            raise ControlError(f"Server not found: {name}")
        enabled = request.get("enabled", name not in self._disabled)
        self._disabled = self._disabled - {name} if enabled else self._disabled | {name}
        await self._restart()

    # Other changes

    async def set_permission_mode(self, request: Json) -> Json:
        """A restart leaves no trace in the conversation, so it is the first choice."""
        run = self._run
        if (mode := request.get("mode")) not in (*modes.MODES, "manual"):
            raise ControlError(f"{mode!r} is not a permission mode")
        mode = "default" if mode == "manual" else mode
        await run.open()
        if mode == modes.BYPASS and not (self._may_bypass or run.first_mode == modes.BYPASS):
            raise ControlError("the session was not launched with --dangerously-skip-permissions")
        if self._why_no_restart():
            # The call that is being judged may be waiting for the client, which waits for us.
            must_wait = await run.driver.queries.hold_tools(mode)
            switch = self._switches.start(self._turn_to(mode))
            await asyncio.wait([switch], timeout=0 if must_wait else None)
        else:
            await self._restart(mode)
            run.receive(ModeChanged(mode, at=now()))
        return {"mode": mode}

    async def stop_task(self, request: Json) -> None:
        task = msgspec.convert(request.get("task_id"), str)
        await self._run.open()
        if await self._run.driver.queries.stop_task(task):
            self._run.receive(TaskStopped(task, at=now()))

    async def rewind_files(self, request: Json) -> Json:
        run = self._run
        if not run.config.is_on(CHECKPOINTS):
            raise ControlError("File rewinding is not enabled.")
        if why := self._why_no_restart():
            raise ControlError(why.replace("a restart", "another process"))
        await run.open()
        prompt = msgspec.convert(request.get("user_message_id"), str)
        stored = {"user_message_id": run.rules.stored_as.get(prompt, prompt)}
        return await run.driver.rewind_files(run.session_id, request | stored)

    async def _turn_to(self, mode: str) -> None:
        queries = self._run.driver.queries
        async with self._switch:
            await queries.turn_to(mode)
            self._run.receive(ModeChanged(mode, at=now()))
            await queries.release_tools()

    # Restarting

    def _why_no_restart(self, can_wait: bool = False) -> str:
        run = self._run
        if (run.prompted or self._mid_turn) and run.config.no_session_persistence:
            return "it takes a restart, and this conversation is not being saved"
        if run.rules.tasks.outstanding:
            return "it takes a restart, which would end the background tasks"
        if (self._mid_turn or run.rules.turn) and not can_wait:
            return "it takes a restart: ask again after the turn's result"
        return ""

    def _check_restart(self, can_wait: bool = False) -> None:
        if why := self._why_no_restart(can_wait):
            raise ControlError(why)

    async def _change(self, config: Config, can_wait: bool = True) -> None:
        self._check_restart(can_wait)
        self._wanted, self.deferred = config, True
        if not self._why_no_restart():
            await self._restart()

    async def _restart(self, mode: str | None = None) -> None:
        run = self._run
        await self._switches.wait()
        # An answer or an approved plan may have changed the mode.
        if mode := mode or (run.rules.session.get("permission_mode") if run.prompted else None):
            may_bypass = self._may_bypass or run.first_mode == modes.BYPASS
            self._wanted = replace(
                self._wanted, permission_mode=mode, bypass=False, may_bypass=may_bypass
            )
        self.deferred = False
        await self._reconfigure(self._config())
        await run.open()

    async def _reconfigure(self, config: Config) -> None:
        self.is_restarting = True
        await self._run.reconfigure(config)
        self.is_restarting = False

    def _config(self) -> Config:
        """What the client wants, with what its answers have granted."""
        config = self._wanted
        if self._servers:
            config = initialize.applied(config, {"mcpServers": self._servers})
        if not (self._run.grants or self._disabled):
            return config
        merged = settings.callers(config)
        for key, added in self._run.grants.items():
            permissions = merged.setdefault("permissions", {})
            permissions[key] = permissions.get(key, []) + added
        if denied := [{"serverName": server} for server in sorted(self._disabled)]:
            merged["deniedMcpServers"] = merged.get("deniedMcpServers", []) + denied
        return replace(config, settings=as_json(merged))


_FOR_DISPLAY = ("set_color", "set_has_subscribers")
# `interrupt` and `end_session` concern the call's prompts, and are in call.py.
_SERVED: dict[str, Callable[[Requests, Json], Awaitable[Json | None]]] = {
    "initialize": Requests.initialize,
    "list_models": Requests.list_models,
    "get_settings": Requests.get_settings,
    "mcp_status": Requests.mcp_status,
    "get_context_usage": Requests.get_context_usage,
    "set_model": Requests.set_model,
    "set_max_thinking_tokens": Requests.set_max_thinking_tokens,
    "apply_flag_settings": Requests.apply_flag_settings,
    "mcp_set_servers": Requests.mcp_set_servers,
    "mcp_toggle": Requests.mcp_toggle,
    "mcp_reconnect": Requests.mcp_toggle,
    "set_permission_mode": Requests.set_permission_mode,
    "stop_task": Requests.stop_task,
    "rewind_files": Requests.rewind_files,
}
