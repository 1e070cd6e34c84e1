"""Our end of the bridges: MCP messages become `mcp_message` control requests."""

from __future__ import annotations

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import msgspec

from claude_tmux.codec import Json, decode, encode
from claude_tmux.errors import ControlError
from claude_tmux.server import Server
from claude_tmux.sockets import Listener
from claude_tmux.waiting import Background, OnFault

_GREETING = msgspec.json.Decoder(tuple[str, str])


class BridgeHost:
    """Takes one connection for each server. That one comes before any tool can have run."""

    def __init__(
        self, listener: Listener, request: Callable[[Json], Awaitable[Json]], on_fault: OnFault
    ) -> None:
        self._token = listener.token.encode()
        self._request = request
        self._bridges: dict[str, asyncio.StreamWriter] = {}
        self._tasks = Background(on_fault)
        self._server = Server(listener, self._serve, on_fault)

    def send(self, name: str, message: object) -> None:
        if name not in self._bridges:
            raise ControlError(f"there is no in-process MCP server named {name}")
        self._bridges[name].write(encode(message) + b"\n")

    async def close(self) -> None:
        await self._server.close()
        await self._tasks.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            token, name = _GREETING.decode(await reader.readline())
        except (ValueError, msgspec.DecodeError):
            return
        if hmac.compare_digest(token.encode(), self._token) and name not in self._bridges:
            self._bridges[name] = writer
            await self._forward_all(name, reader)

    async def _forward_all(self, name: str, reader: asyncio.StreamReader) -> None:
        running: WeakValueDictionary[object, asyncio.Task[None]] = WeakValueDictionary()
        while line := await reader.readline():
            message = decode(line)
            forwarding = self._tasks.start(self._forward(name, message))
            match message:
                case {"method": "notifications/cancelled", "params": {"requestId": key}}:
                    if unwanted := running.get(key):
                        unwanted.cancel()
                case {"method": _, "id": key}:
                    running[key] = forwarding

    async def _forward(self, name: str, message: Json) -> None:
        request = {"subtype": "mcp_message", "server_name": name, "message": message}
        try:
            reply = (await self._request(request)).get("mcp_response")
        except ControlError as error:
            failure = {"code": -32603, "message": str(error)}
            reply = {"jsonrpc": "2.0", "id": message.get("id"), "error": failure}
        if "id" in message and "method" in message:
            self.send(name, reply)
