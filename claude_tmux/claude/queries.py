"""What can be asked about a running Claude Code: through the relay, or else of print mode."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from claude_tmux.claude import capabilities, commands, history, mcp, settings, transcript
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.mode_switch import ModeSwitch
from claude_tmux.claude.print_mode import INERT, PrintMode
from claude_tmux.claude.prompt_tool import PromptTool
from claude_tmux.claude.relay import Call, CallError, Plugin, Relay
from claude_tmux.codec import Json, decode
from claude_tmux.errors import ControlError, InputError, UsageError
from claude_tmux.names import PRINT_MODE_NAMES
from claude_tmux.rules import structured
from claude_tmux.rules.plan import hidden_tools
from claude_tmux.waiting import in_thread

# The fields of print mode's answer to `initialize` that are as true of our Claude Code.
_ABOUT = (
    "agents",
    "output_style",
    "available_output_styles",
    "models",
    "account",
    "claude_code_version",
    "fast_mode_state",
    "fast_mode_disabled_reason",
)


class Queries:
    def __init__(self, relay: Relay | None, launch: Launch, print_mode: PrintMode) -> None:
        config = launch.config
        self._mode = ModeSwitch(launch, relay) if relay else None
        self._call = relay.call if relay else self._refuse
        self.servers = mcp.McpServers(self._call, config)
        self.plugins: list[Plugin] = []
        self.version = ""
        self.inventory: Json | None = None  # until the next prompt, which may change it
        self.to_server: Callable[[str, object], None] | None = None  # one of the client's own
        self._config = config
        self._launch = launch
        self._print_mode = print_mode
        self._answers: asyncio.Future[tuple[list[Json] | BaseException]] | None = None

    def _refuse(self, name: Call, *args: object) -> NoReturn:
        lacks = capabilities.without_plugin(self._launch.why_no_relay)
        raise ControlError(str(capabilities.refusal("that", lacks)))

    @property
    def mode(self) -> ModeSwitch:
        return self._mode or self._refuse("tools.hold")

    async def commands(self) -> list[Json]:
        return list(await self._call("command.list"))

    async def describe(self) -> Json:
        """The fields of `system/init`."""
        if self.inventory is None:
            tools, listed, model, style = await asyncio.gather(
                self._call("tool.list"),
                self._call("command.list"),
                self._call("session.model"),
                self._call("settings.read", "outputStyle"),
            )
            hidden = hidden_tools(self._config)
            if self._config.json_schema:  # the relay is not shown what it adds itself
                tools.append(structured.PRINT_MODE_TOOL)
            self.inventory = {
                "tools": [PRINT_MODE_NAMES.get(name, name) for name in tools if name not in hidden],
                "model": model,
                "slash_commands": [each["name"] for each in listed if commands.runs(each)],
                "skills": [each["name"] for each in listed if commands.is_skill(each)],
                "output_style": style or "default",
                "plugins": [_described(plugin) for plugin in self.plugins],
                "claude_code_version": self.version,
            }
        servers = [{"name": s["name"], "status": s["status"]} for s in self.servers.statuses()]
        return {**self.inventory, "mcp_servers": servers}

    async def look_ahead(self) -> None:
        """Begin to ask print mode, which takes about as long as our Claude Code does to start."""
        if not self._answers:
            ask = partial(
                self._print_mode.ask, {"subtype": "initialize"}, {"subtype": "get_settings"}
            )
            self._answers = asyncio.gather(in_thread(ask), return_exceptions=True)

    async def _answer(self, number: int) -> Json:
        await self.look_ahead()
        assert self._answers
        [answers] = await asyncio.shield(self._answers)
        if isinstance(answers, BaseException):
            raise answers
        return answers[number]

    async def about(self) -> Json:
        """The answer to `initialize`."""
        about, listed = await asyncio.gather(self._answer(0), self.commands())
        theirs = {command["name"]: command for command in about.get("commands", [])}
        ours = [
            theirs.get(each["name"])
            or {"name": each["name"], "description": each["description"], "argumentHint": ""}
            for each in filter(commands.runs, listed)
        ]
        return {name: about[name] for name in _ABOUT if name in about} | {"commands": ours}

    async def settings(self) -> Json:
        """The answer to `get_settings`, without what we added to keep print mode inert."""
        answer = await self._answer(1)
        given = settings.callers(self._config)
        sources = [
            each | {"settings": given} if each["source"] == "flagSettings" else each
            for each in answer["sources"]
        ]
        sources = [each for each in sources if each["settings"]]
        effective = {k: v for k, v in answer["effective"].items() if k not in INERT}
        for source in sources:  # weakest first
            effective |= {k: v for k, v in source["settings"].items() if k in INERT}
        return answer | {"effective": effective, "sources": sources}

    async def hold_tools(self, mode: str) -> bool:
        return await self.mode.hold(mode)

    async def turn_to(self, mode: str) -> None:
        await self.mode.turn_to(mode)

    async def release_tools(self) -> None:
        await self.mode.release()

    async def rewind(self, uuid: str) -> None:
        """Drop what follows a message of the conversation that was resumed."""
        config, resumed = self._config, self._launch.resumed or ""
        if dropped := config.resume_drops_turn:  # which asks Claude Code to check what is lost
            flags = {"resume": resumed, "resume_session_at": uuid, "resume_drops_turn": dropped}
            try:
                await in_thread(lambda: self._print_mode.ask({"subtype": "initialize"}, **flags))
            except ControlError as error:
                raise InputError(str(error)) from None
        path = history.transcript_path(config, resumed) or ""
        if not (chain := await in_thread(lambda: transcript.ancestors(path, uuid))):
            raise InputError(f"No message found with message.uuid of: {uuid}")
        session_id, kept = self._launch.session_id, {record.uuid for record in chain}
        handles = await self._call("session.handles", session_id)
        count = max((n for n, handle in enumerate(handles, 1) if handle in kept), default=0)
        replies = (record.uuid for record in chain if isinstance(record, transcript.Assistant))
        try:
            if next(replies, None) not in handles:
                raise CallError(
                    "it is on another branch, or before the first reply or a compaction"
                )
            if count < len(handles):
                await self._call("session.rewind", session_id, count)
        except CallError as error:
            raise UsageError(
                f"--resume-session-at can go back only to the end of a turn, not to {uuid}: {error}"
            ) from None

    async def mcp_status(self) -> list[Json]:
        await self.servers.refresh()
        servers, tools = self.servers.statuses(), await self._call("tool.list")
        for server in servers:
            if server["status"] == "connected":
                server["tools"] = [{"name": tool} for tool in mcp.tools_of(server["name"], tools)]
        return servers

    async def context_usage(self, detail: str) -> Json:
        """A "summary" is estimated locally, and builds the system prompt and the tools."""
        return dict(
            (await self._call("session.usage", {"breakdown": detail}))["context"]["breakdown"]
        )

    async def cost(self) -> float | None:
        cost: float | None = (await self._call("session.usage", {})).get("cost", {}).get("usd")
        return cost

    async def cwd(self) -> str:
        return str(await self._call("session.cwd"))

    async def steer(self, text: str) -> None:
        """Add a prompt to the running turn. This returns once it has entered."""
        await self._call("prompt.submit", text, False)

    async def stop_task(self, task: str) -> bool:
        """False if it has just ended by itself."""
        outcome = await self._call("tool.call", {"tool": "TaskStop", "task_id": task})
        refusal = outcome.get("deny") or (outcome.get("isError") and outcome.get("text"))
        if refusal and not re.search("No task found|is not running", refusal):
            raise ControlError(refusal)
        return not refusal

    async def call_tool(self, tool: str, arguments: Json) -> object:
        """The JSON that a permission prompt tool answers with."""
        content = (await self._call_mcp(tool, arguments))["content"]
        return decode("".join(block.get("text", "") for block in content))

    async def _call_mcp(self, tool: str, arguments: Json) -> Json:
        if tool not in await self._call("tool.list"):
            raise _not_found(tool)
        return dict(await self._call("mcp.call", *mcp.split_name(tool), arguments))


class QueriesWithNoRelay(Queries):
    """Only what print mode can say has an answer."""

    def __init__(self, launch: Launch, print_mode: PrintMode, log: DebugLog) -> None:
        super().__init__(None, launch, print_mode)
        self.prompt_tool = PromptTool(launch)
        self._log = log

    async def commands(self) -> list[Json]:
        return commands.as_listed((await self._answer(0)).get("commands", []))

    async def _call_mcp(self, tool: str, arguments: Json) -> Json:
        server, name = mcp.split_name(tool)
        if server not in self._log.servers:  # we start none that a policy keeps Claude Code from
            raise _not_found(tool)
        return await self.prompt_tool.call(name, arguments)


def _not_found(tool: str) -> InputError:
    return InputError(f"Error: MCP tool {tool} (passed via --permission-prompt-tool) not found.")


def _described(plugin: Plugin) -> Json:
    version = {"version": plugin.version} if plugin.version else {}
    return {"name": plugin.name, "path": plugin.root, "source": plugin.source, **version}
