"""`--json-schema` with no relay: its tool is an MCP server of ours, reached through the bridge."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from claude_tmux.codec import Json, encode
from claude_tmux.config import Config
from claude_tmux.rules.structured import MCP_TOOL, SERVER


class AnswerTool:
    """`judge` gives the rules' verdict on an answer."""

    def __init__(self, tool: Json, judge: Callable[[Json], Awaitable[Json]]) -> None:
        self.is_listed = self.has_answer = False
        self._judge = judge
        self._tool = {name: tool[name] for name in ("name", "description", "inputSchema")}
        self._tool |= {
            "annotations": {"readOnlyHint": True},
            "_meta": {"anthropic/alwaysLoad": True},
        }

    def added_to(self, config: Config) -> Config:
        server = encode({"mcpServers": {SERVER: {"type": "sdk"}}}).decode()
        config = config.with_flag("mcp_config", (*config.mcp_config, server))
        return config.with_flag("allowed_tools", (*(config.given("allowed_tools") or ()), MCP_TOOL))

    async def serve(self, message: Json) -> Json:
        reply = {"jsonrpc": "2.0", "id": message.get("id")}
        match message:
            case {"method": "initialize", "params": {"protocolVersion": version}}:
                about = {"serverInfo": {"name": SERVER, "version": "1"}, "protocolVersion": version}
                return reply | {"result": about | {"capabilities": {"tools": {}}}}
            case {"method": "tools/list"}:
                self.is_listed = True
                return reply | {"result": {"tools": [self._tool]}}
            case {"method": "tools/call", "params": params}:
                verdict = await self._judge(params.get("arguments") or {})
                self.has_answer |= "deny" not in verdict
                content = [{"type": "text", "text": verdict.get("deny") or verdict["result"]}]
                return reply | {"result": {"content": content, "isError": "deny" in verdict}}
        return reply | {"error": {"code": -32601, "message": "Method not found"}}
