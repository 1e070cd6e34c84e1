"""What can be asked of a running Claude Code, through the relay."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable

from claude_tmux.claude import commands, mcp
from claude_tmux.claude.relay import Plugin, Relay
from claude_tmux.codec import Json, decode
from claude_tmux.config import Config
from claude_tmux.errors import ControlError, InputError
from claude_tmux.names import PRINT_MODE_NAMES
from claude_tmux.rules import structured
from claude_tmux.rules.plan import hidden_tools


class Queries:
    def __init__(self, relay: Relay, config: Config) -> None:
        self.servers = mcp.McpServers(relay, config)
        self.plugins: list[Plugin] = []
        self.version = ""
        self.inventory: Json | None = None  # until the next prompt, which may change it
        self.to_server: Callable[[str, object], None] | None = None  # one of the client's own
        self._call = relay.call
        self._config = config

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

    async def commands(self) -> list[Json]:
        listed = filter(commands.runs, await self._call("command.list"))
        return [{"name": each["name"], "description": each["description"]} for each in listed]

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
        if tool not in await self._call("tool.list"):
            raise InputError(
                f"Error: MCP tool {tool} (passed via --permission-prompt-tool) not found."
            )
        server, _, name = tool.removeprefix("mcp__").partition("__")
        content = (await self._call("mcp.call", server, name, arguments))["content"]
        return decode("".join(block.get("text", "") for block in content))


def _described(plugin: Plugin) -> Json:
    version = {"version": plugin.version} if plugin.version else {}
    return {"name": plugin.name, "path": plugin.root, "source": plugin.source, **version}
