"""The library as a run's client: queues in place of the command's stdin and stdout."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from functools import partial

from claude_tmux.claude.settings import with_variables
from claude_tmux.codec import Json, encode
from claude_tmux.config import replace
from claude_tmux.errors import (
    CLIConnectionError,
    CLIJSONDecodeError,
    ControlError,
    HungUpError,
    UsageError,
)
from claude_tmux.host.remote import call
from claude_tmux.names import new_id
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.control import ControlChannel
from claude_tmux.protocol.prompt import END_OF_PROMPTS, user_message
from claude_tmux.sdk import permissions, store
from claude_tmux.sdk.hooks import Hooks
from claude_tmux.sdk.options import (
    ClaudeAgentOptions,
    McpServerConfig,
    in_our_words,
    resolve,
    server_configs,
    tool_servers,
)
from claude_tmux.waiting import Background

Prompts = str | AsyncIterable[Json]


class Connection(Client):
    """One call, served by a task of its own, so that it goes on while nobody is reading.

    When the user's code raises, its question is never answered and the session is ended. So
    what it was asked about does not happen.
    """

    def __init__(self, given: ClaudeAgentOptions, interactive: bool) -> None:
        self._given = given
        self._hooks = Hooks(given.hooks or {})
        self._servers = tool_servers(given.mcp_servers)
        # One prompt with no callbacks needs no control protocol, and so works with no relay.
        called_back = given.can_use_tool or given.hooks or self._servers
        asks_more = given.verbatim_prompts or "replay-user-messages" in given.extra_args
        try:
            config = with_variables(resolve(given, interactive or bool(called_back) or asks_more))
        except UsageError as error:
            raise in_our_words(error) from None
        if config.detach:
            raise UsageError("a detached run gives no messages: start one with claude_tmux.detach")
        self._config = replace(config, hooks=self._hooks.matchers)
        self._error: BaseException | None = None
        self.unreported: BaseException | None = None  # a callback's error, until it is raised
        self._ending = False
        self._input: asyncio.Queue[Json] = asyncio.Queue()
        self._output: asyncio.Queue[Json | None] = asyncio.Queue()
        self._tasks = Background(self._fail)
        self._appends = Background(self._fail)
        self._store_turn = asyncio.Lock()
        self._channel = ControlChannel(self._input.put_nowait, self._fail)
        self._host = asyncio.ensure_future(self._serve())

    async def send(self, prompts: Prompts) -> None:
        if isinstance(prompts, str):
            self._put(user_message(prompts))
        else:
            async for message in prompts:
                self._put(message)

    def send_last(self, prompts: Prompts) -> None:
        """Send these as they come, and end the call when their work is done."""

        async def send() -> None:
            await self.send(prompts)
            self._input.put_nowait(END_OF_PROMPTS)

        self._tasks.start(send())

    def add_servers(self, servers: Mapping[str, McpServerConfig]) -> Json:
        """Serve those that run in this process. Returns what Claude Code needs to know of all."""
        self._servers |= tool_servers(servers)
        return server_configs(servers)

    async def receive(self) -> Json | None:
        """The next message, or None after the last. If the call failed, its error comes last."""
        if (message := await self._output.get()) is None:
            self._output.put_nowait(None)  # for the next to ask
            if self._error:
                raise self._report()
        return message

    async def ask(self, request: Json) -> Json:
        try:
            return await self._channel.ask(request)
        except HungUpError:
            pass
        except ControlError as error:
            raise in_our_words(error) from None
        raise self._report()

    async def close(self) -> None:
        """Stop Claude Code. It is stopped even if this wait is cancelled."""
        self._end()
        await asyncio.wait([self._host])

    def emit(self, message: Json) -> None:
        limit = self._given.max_buffer_size
        if message["type"] == "transcript_mirror":
            self._appends.start(self._append(message))
            return
        if self._ending or self._channel.take(message):
            return
        if limit and len(line := encode(message)) > limit:
            error = CLIJSONDecodeError(f"a message exceeds max_buffer_size, {limit} bytes")
            error.line = line.decode()
            self._fail(error)
        elif message["type"] == "control_request":
            self._channel.answer(message["request_id"], partial(self._answer, message["request"]))
        elif not message.get("fatal"):  # that one's error is about to be raised
            self._output.put_nowait(message)

    def notice(self, text: str) -> None:
        (self._given.stderr or partial(print, file=sys.stderr))(f"claude-tmux: {text}")

    async def _serve(self) -> None:
        try:
            try:
                await call(self._config, self._incoming(), self)
            except Exception as error:
                self._fail(in_our_words(error))
            await self._appends.wait()
        finally:
            self._output.put_nowait(None)
            self._channel.hung_up()
            await self._tasks.cancel()
            await self._channel.close()

    async def _append(self, frame: Json) -> None:
        if (session_store := self._given.session_store) is not None:
            async with self._store_turn:
                await session_store.append(store.key_of(frame["filePath"]), frame["entries"])

    async def _incoming(self) -> AsyncIterator[Json]:
        while True:
            yield await self._input.get()

    async def _answer(self, request: Json) -> Json:
        try:
            match request:
                case {"subtype": "can_use_tool"} if self._given.can_use_tool:
                    return await permissions.decide(self._given.can_use_tool, request)
                case {"subtype": "hook_callback"}:
                    return await self._hooks.call(request)
                case {"subtype": "mcp_message", "server_name": name} if name in self._servers:
                    return {"mcp_response": await self._servers[name].handle(request["message"])}
        except Exception as error:
            self._fail(error)
            self.unreported = self._error
            await asyncio.Future()  # even an error for an answer would let a hook's tool run
        raise ControlError(f"there is no callback for {request['subtype']}")

    def _put(self, message: Json) -> None:
        if self._ending or self._host.done():
            raise self._report()
        verbatim = {"client_composed": True} if self._given.verbatim_prompts else {}
        self._input.put_nowait(message | verbatim)

    def _report(self) -> BaseException:
        self.unreported = None
        return self._error or CLIConnectionError("the conversation has ended")

    def _fail(self, error: BaseException) -> None:
        if not self._ending:  # what follows the first error, or `close`, is only its consequence
            self._error = error
            self._end()

    def _end(self) -> None:
        self._ending, request = True, {"subtype": "end_session"}
        self._input.put_nowait(
            {"type": "control_request", "request_id": new_id(), "request": request}
        )
