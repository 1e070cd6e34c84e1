"""A conversation of many turns."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import TypeVar

from claude_tmux.codec import Json
from claude_tmux.errors import CLIConnectionError, ResultError
from claude_tmux.names import TASK_NOTIFICATION
from claude_tmux.runner.initialize import BRIEF
from claude_tmux.sdk.connection import Connection, Prompts
from claude_tmux.sdk.messages import Message, ResultMessage, parse
from claude_tmux.sdk.options import ClaudeAgentOptions, McpServerConfig
from claude_tmux.sdk.permissions import PermissionMode

Client = TypeVar("Client", bound="ClaudeSDKClient")


class ClaudeSDKClient:
    """Holds one Claude Code from `connect` to `disconnect`, or for an `async with` block.

    A request that cannot be served raises `ControlError`, and the conversation goes on.
    """

    def __init__(self, options: ClaudeAgentOptions | None = None) -> None:
        self.options = options or ClaudeAgentOptions()
        self._connection: Connection | None = None

    async def __aenter__(self: Client) -> Client:
        await self.connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.disconnect()

    async def connect(self, prompt: Prompts | None = None) -> None:
        """Start Claude Code. If `prompt` is a stream, the conversation ends with it."""
        if self._connection:
            raise CLIConnectionError("already connected: call disconnect() first")
        self._connection = connection = Connection(self.options, interactive=True)
        try:
            await self._ask("initialize", **{BRIEF: True})
        except BaseException:
            await self.disconnect()
            raise
        if isinstance(prompt, str):
            await connection.send(prompt)
        elif prompt is not None:
            connection.send_last(prompt)

    async def disconnect(self) -> None:
        """Stop Claude Code, with any turn or background task that is running."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()
            if connection.unreported:
                raise connection.unreported

    async def query(self, prompt: Prompts, session_id: str = "default") -> None:
        """Send a prompt, which steers a turn that is running a tool.

        As in the official SDK, `session_id` chooses nothing.
        """
        await self._connected.send(prompt)

    async def receive_messages(self) -> AsyncIterator[Message]:
        connection = self._connected
        while data := await connection.receive():
            if message := parse(data):
                yield message

    async def receive_response(self) -> AsyncIterator[Message]:
        """The messages up to the next result, and that result."""
        async for message in self.receive_messages():
            yield message
            if isinstance(message, ResultMessage):
                return

    async def run(self, prompt: Prompts) -> ResultMessage:
        """Run a prompt and return its result. If that is an error, raise `ResultError`."""
        connection = self._connected
        await connection.send(prompt)
        while data := await connection.receive():
            is_ours = data.get("origin", {}).get("kind") != TASK_NOTIFICATION
            if isinstance(result := parse(data), ResultMessage) and is_ours:
                if result.is_error:
                    raise ResultError(data)
                return result
        raise CLIConnectionError("the conversation ended before the prompt's result")

    async def interrupt(self) -> None:
        await self._ask("interrupt")

    async def set_model(self, model: str | None = None) -> None:
        await self._ask("set_model", model=model)

    async def set_permission_mode(self, mode: PermissionMode) -> Json:
        return await self._ask("set_permission_mode", mode=mode)

    async def set_max_thinking_tokens(self, tokens: int | None) -> None:
        await self._ask("set_max_thinking_tokens", max_thinking_tokens=tokens)

    async def apply_flag_settings(self, settings: Json) -> None:
        """Add to `settings`, for this conversation only. None removes a key."""
        await self._ask("apply_flag_settings", settings=settings)

    async def get_settings(self) -> Json:
        return await self._ask("get_settings")

    async def set_mcp_servers(self, servers: Mapping[str, McpServerConfig]) -> Json:
        """Replace the servers that the last such call added."""
        return await self._ask("mcp_set_servers", servers=self._connected.add_servers(servers))

    async def stop_task(self, task_id: str) -> None:
        await self._ask("stop_task", task_id=task_id)

    async def toggle_mcp_server(self, server_name: str, enabled: bool) -> None:
        await self._ask("mcp_toggle", serverName=server_name, enabled=enabled)

    async def reconnect_mcp_server(self, server_name: str) -> None:
        await self._ask("mcp_reconnect", serverName=server_name)

    async def rewind_files(self, user_message_id: str) -> None:
        await self._ask("rewind_files", user_message_id=user_message_id)

    async def get_mcp_status(self) -> Json:
        return await self._ask("mcp_status")

    async def get_context_usage(self) -> Json:
        return await self._ask("get_context_usage")

    async def get_server_info(self) -> Json | None:
        """Its commands, agents, models, output styles and account."""
        return await self._ask("initialize") if self._connection else None

    @property
    def _connected(self) -> Connection:
        if self._connection is None:
            raise CLIConnectionError("not connected: call connect() first, or use `async with`")
        return self._connection

    async def _ask(self, subtype: str, **fields: object) -> Json:
        return await self._connected.ask({"subtype": subtype, **fields})
