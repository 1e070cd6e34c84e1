"""Calling an MCP tool that decides on permissions, with no relay to have Claude Code call it.

A hook can call one too, but only with strings for arguments. So we start its server a second time.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from subprocess import DEVNULL, PIPE

from claude_tmux import __version__
from claude_tmux.claude.launch import Launch, environment
from claude_tmux.claude.mcp import expanded, named_servers, split_name
from claude_tmux.codec import Json, decode, encode
from claude_tmux.config import Config
from claude_tmux.errors import ControlError
from claude_tmux.registry import MARK
from claude_tmux.server import LONGEST_LINE
from claude_tmux.waiting import in_thread

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "claude-tmux", "version": __version__},
}


def server_of(config: Config) -> Json | None:
    """Its server, if that is a program that `--mcp-config` names."""
    server = named_servers(config).get(split_name(config.prompt_tool)[0])
    return server if isinstance(server, dict) and "command" in server else None


class PromptTool:
    def __init__(self, launch: Launch) -> None:
        self._config, self._run = launch.config, launch.folder.name
        self._process: asyncio.subprocess.Process | None = None
        self._numbers = itertools.count(1)
        self._lock = asyncio.Lock()

    async def call(self, name: str, arguments: Json) -> Json:
        try:
            async with self._lock:
                if not self._process:
                    await self._start()
                return await self._request("tools/call", {"name": name, "arguments": arguments})
        except OSError as error:
            raise ControlError(f"cannot reach its MCP server: {error}") from None

    async def close(self) -> None:
        if process := self._process:
            from claude_tmux.registry.processes import kill_trees

            await in_thread(lambda: kill_trees({process.pid}, self._run))
            with contextlib.suppress(ProcessLookupError):
                process.kill()  # if it has hidden its variables
            await process.wait()

    async def _start(self) -> None:
        config, server = self._config, server_of(self._config) or {}
        theirs = {name: expanded(value, config) for name, value in server.get("env", {}).items()}
        self._process = await asyncio.create_subprocess_exec(
            *(expanded(word, config) for word in (server["command"], *server.get("args", []))),
            env=environment(config) | config.settings_env | theirs | {MARK: self._run},
            cwd=config.cwd,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=LONGEST_LINE,
        )
        await self._request("initialize", _HELLO)
        self._send({"method": "notifications/initialized"})

    async def _request(self, method: str, params: Json) -> Json:
        assert self._process and self._process.stdout
        self._send({"id": (number := next(self._numbers)), "method": method, "params": params})
        async for line in self._process.stdout:
            match decode(line) if line.startswith(b"{") else None:
                case {"id": key, "result": dict(result)} if key == number:
                    return result
                case {"id": key, "error": {"message": message}} if key == number:
                    raise ControlError(message)
        raise ControlError("its MCP server has exited")

    def _send(self, message: Json) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(encode({"jsonrpc": "2.0", **message}) + b"\n")
