"""Our library beside the official Agent SDK on its own Claude Code, in one running program."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from typing import Any
from unittest.mock import patch

import claude_agent_sdk as official

import claude_tmux.sdk as ours
from benchmarks.rounds import Comparison, Contender, Sample, compare
from benchmarks.stage import REPLY, staged

_SYSTEM_PROMPT = {"type": "preset", "preset": "claude_code"}


def run(rounds: int) -> Iterator[Comparison]:
    with (
        staged() as stage,
        patch.dict(os.environ, stage.home.env, clear=True),
        closing(asyncio.new_event_loop()) as loop,
    ):

        def options(sdk: Any, **more: object) -> Any:
            common = {"cli_path": stage.claude, "system_prompt": _SYSTEM_PROMPT}
            return sdk.ClaudeAgentOptions(cwd=str(stage.home.project), **common | more)

        def timed(work: Callable[[], Awaitable[list[Any]]]) -> Contender:
            def sample() -> Sample:
                began = time.perf_counter()
                messages = loop.run_until_complete(work())
                wall = time.perf_counter() - began
                assert messages[-1].result == REPLY
                loop.run_until_complete(asyncio.to_thread(stage.rest))
                return Sample(wall)

            return sample

        def query(sdk: Any, **more: object) -> Contender:
            async def work() -> list[Any]:
                return [m async for m in sdk.query(prompt="hello", options=options(sdk, **more))]

            return timed(work)

        def follow_up(client: Any) -> Contender:
            async def work() -> list[Any]:
                await client.query("again")
                return [message async for message in client.receive_response()]

            return timed(work)

        def started_ahead() -> Sample:
            client = official.ClaudeSDKClient(options(official))
            loop.run_until_complete(client.connect())
            try:
                stage.rest()
                return follow_up(client)()
            finally:
                loop.run_until_complete(client.disconnect())

        queries = {
            "Official SDK": query(official),
            "Official SDK, started ahead": started_ahead,
            "claude_tmux, warm": query(ours, warm=True),
            "claude_tmux, cold": query(ours),
            "Official SDK on claude-tmux": query(official, cli_path=stage.ours[0]),
        }
        yield compare("`query()`", queries, rounds)

        clients = {"Official SDK": official, "claude_tmux": ours}
        opened = {name: sdk.ClaudeSDKClient(options(sdk)) for name, sdk in clients.items()}
        for client in opened.values():
            loop.run_until_complete(client.connect())
        yield compare("A client's next turn", {n: follow_up(c) for n, c in opened.items()}, rounds)
        for client in opened.values():
            loop.run_until_complete(client.disconnect())
