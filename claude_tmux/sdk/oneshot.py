"""A Claude Code for one prompt: `query`, and `run`, which blocks."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncGenerator, Awaitable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from claude_tmux.errors import ProcessError, ResultError
from claude_tmux.sdk.connection import Connection, Prompts
from claude_tmux.sdk.messages import Message, ResultMessage, parse
from claude_tmux.sdk.options import ClaudeAgentOptions
from claude_tmux.waiting import first


async def query(
    *, prompt: Prompts, options: ClaudeAgentOptions | None = None
) -> AsyncGenerator[Message, None]:
    """The messages of a run. Leaving the loop early stops Claude Code.

    If the last result is an error, a `ResultError` follows it.
    """
    connection = Connection(options or ClaudeAgentOptions(), not isinstance(prompt, str))
    result = {}
    try:
        connection.send_last(prompt)
        while data := await connection.receive():
            if data["type"] == "result":
                result = data
            if message := parse(data):
                yield message
    finally:
        await connection.close()
    if result.get("is_error"):
        raise ResultError(result)


def run(prompt: str, **options: Any) -> ResultMessage:
    """Run a prompt and return its last result. The options are those of `ClaudeAgentOptions`."""
    given = ClaudeAgentOptions(**options)
    given_up: Future[Any] = Future()

    async def main() -> ResultMessage:
        abandoned: Awaitable[ResultMessage] = asyncio.wrap_future(given_up)
        return await first(_last_result(prompt, given), abandoned)

    # In a thread, because this one may have a loop already, and Ctrl-C should stay the host's.
    with ThreadPoolExecutor(1, "claude-tmux") as thread:
        try:
            return thread.submit(contextvars.copy_context().run, asyncio.run, main()).result()
        finally:
            given_up.cancel()


async def _last_result(prompt: str, options: ClaudeAgentOptions) -> ResultMessage:
    async with contextlib.aclosing(query(prompt=prompt, options=options)) as messages:
        results = [message async for message in messages if isinstance(message, ResultMessage)]
    if not results:
        raise ProcessError("the run ended with no result")
    return results[-1]
