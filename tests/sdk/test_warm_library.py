"""The library, through the daemon."""

import asyncio
import time

import pytest
from support.steps import write

from claude_tmux import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    RunTimeoutError,
    create_sdk_mcp_server,
    query,
    run,
    tool,
)
from claude_tmux.registry.status import live
from claude_tmux.testing import Pause, Reply, ToolUse

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def daemon(claude_tmux):
    yield
    assert claude_tmux("--stop", "all").code == 0


def states(home):
    return [card.state for card in live(home.env)]


def wait_for_a_spare(home):
    """The daemon tells us nothing, so we look. The suite's time limit bounds this."""
    while "spare" not in states(home):
        time.sleep(0.01)


def test_a_spare_serves_the_second_run_and_its_callbacks(api, home):
    async def allow(*_):
        return PermissionResultAllow()

    async def note(event, *_):
        seen.append(event["tool_name"])
        return {}

    seen, trace = [], []
    options = {"can_use_tool": allow, "hooks": {"PreToolUse": [HookMatcher(hooks=[note])]}}
    run("one", warm=True, **options)
    wait_for_a_spare(home)
    api.script(write("a"), "done")
    result = run("two", warm=True, extra_args={"trace": None}, stderr=trace.append, **options)

    assert any("hit" in line for line in trace), trace
    assert (result.result, seen, (home.project / "a").exists()) == ("done", ["Write"], True)


async def test_a_client_with_in_process_tools(api):
    @tool("greet", "Greets", {})
    async def greet(_):
        return {"content": [{"type": "text", "text": "hello"}]}

    servers = {"s": create_sdk_mcp_server("s", tools=[greet])}
    options = ClaudeAgentOptions(warm=True, mcp_servers=servers, allowed_tools=["mcp__s__greet"])
    for _ in range(2):
        api.script(ToolUse("mcp__s__greet"), "done")
        async with ClaudeSDKClient(options) as client:
            assert (await client.run("go")).result == "done"
        assert api.requests[1].tool_results[0]["content"][0]["text"] == "hello"


async def test_a_changed_model_does_not_outlast_its_client(api):
    async with ClaudeSDKClient(ClaudeAgentOptions(warm=True, model="sonnet")) as client:
        await client.set_model("haiku")
        first = await client.run("one")
    run("two", warm=True, model="sonnet", resume=first.session_id)
    assert ["haiku" in request.body["model"] for request in api.requests] == [True, False]


async def test_cancelling_and_timing_out_stop_the_turn(api, home):
    async def consume():
        return [m async for m in query(prompt="go", options=ClaudeAgentOptions(warm=True))]

    api.default = Reply(Pause(600))
    task = asyncio.ensure_future(consume())
    await asyncio.to_thread(api.wait_for_requests)
    task.cancel()
    await asyncio.wait([task])
    assert "running" not in states(home)
    with pytest.raises(RunTimeoutError):
        run("go", warm=True, timeout=1)
    assert "running" not in states(home)
