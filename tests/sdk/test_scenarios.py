"""Programs for the official SDK. Each runs on Claude Code itself, on our command, and ported.

What they expect is therefore print mode's behaviour, and a change in either shows here.
"""

import asyncio
import json
import os
import threading
from functools import partial

import claude_agent_sdk
import pytest
from support import mcp_server
from support.leftovers import processes_of
from support.marks import posix, quick
from support.steps import agent, bash, structured, write

import claude_tmux
from claude_tmux.testing import Failure, Pause, Reply, Thinking, ToolUse

pytestmark = [pytest.mark.anyio, posix, pytest.mark.slow]  # the scenarios need a POSIX shell

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
ALL_TOOLS = {"ENABLE_TOOL_SEARCH": "false"}  # or a request names no MCP tool


class Sdk:
    """A library's names, with shorthands that run on one executable."""

    def __init__(self, library, cli_path, native):
        self.library = library
        self.native = native
        self.options = partial(library.ClaudeAgentOptions, cli_path=cli_path, env=ALL_TOOLS)

    def __getattr__(self, name):
        return getattr(self.library, name)

    def client(self, **options):
        return self.ClaudeSDKClient(self.options(**options))

    async def ask(self, prompt="go", **options):
        return [m async for m in self.query(prompt=prompt, options=self.options(**options))]

    def hook(self, event, callback, **matcher):
        return {event: [self.HookMatcher(hooks=[callback], **matcher)]}


@pytest.fixture(params=quick("command", "library", others=["claude"]))
def sdk(request, home, claude_path, our_path):
    library = claude_tmux if request.param == "library" else claude_agent_sdk
    cli_path = our_path if request.param == "command" else claude_path
    return Sdk(library, cli_path, native=request.param == "claude")


async def turn(client, prompt="go"):
    await client.query(prompt)
    return await response(client)


async def response(client):
    return [message async for message in client.receive_response()]


async def stream(*contents):
    for content in contents:
        yield {"type": "user", "message": {"role": "user", "content": content}}


def of(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def said(request):
    return json.dumps(request.body["messages"])


def returning(value):
    async def callback(*args):
        callback.calls.append(args)
        return value

    callback.calls = []
    return callback


# Messages


async def test_a_query_gives_typed_messages(sdk, api, home):
    api.script(Reply(Thinking("hm"), bash("echo hi")), "done")
    init, *rest = await sdk.ask(system_prompt="Be terse.")
    thought, call, outcome, answer, result = (m for m in rest if type(m) is not sdk.SystemMessage)

    assert (init.subtype, init.data["cwd"]) == ("init", str(home.project))
    assert thought.content == [sdk.ThinkingBlock("hm", "scripted")]
    assert call.content == [sdk.ToolUseBlock("toolu_000001_1", "Bash", {"command": "echo hi"})]
    assert call.message_id == thought.message_id != answer.message_id
    assert outcome.content == [sdk.ToolResultBlock("toolu_000001_1", "hi", False)]
    assert outcome.tool_use_result["stdout"] == "hi"
    assert answer.content == [sdk.TextBlock("done")]
    assert (result.result, result.num_turns, result.is_error) == ("done", 2, False)
    assert result.model_usage[answer.model]["costUSD"] == pytest.approx(result.total_cost_usd)
    assert api.requests[0].body["system"][-1]["text"] == "Be terse."


async def test_a_conversation_has_many_turns(sdk, api):
    api.script("first", "second")
    async with sdk.client() as client:
        assert "compact" in [c["name"] for c in (await client.get_server_info())["commands"]]
        turns = [await turn(client, "one"), await turn(client, "two")]
        usage = await client.get_context_usage()

    assert [(t[0].subtype, t[-1].result) for t in turns] == [("init", "first"), ("init", "second")]
    assert turns[0][-1].session_id == turns[1][-1].session_id
    assert [request.prompt for request in api.requests] == ["one", "two"]
    assert "first" in said(api.requests[1])
    assert len(json.dumps(api.requests[0].body["system"])) < 1000  # not Claude Code's own prompt
    assert 0 < usage["totalTokens"] < usage["maxTokens"] and usage["categories"]


async def test_text_and_image_blocks(sdk, api):
    source = {"type": "base64", "media_type": "image/png", "data": PIXEL}
    await sdk.ask(stream([{"type": "text", "text": "what?"}, {"type": "image", "source": source}]))

    blocks = api.requests[0].blocks
    assert [block["source"] for block in blocks if block["type"] == "image"] == [source]
    assert "what?" in [block.get("text", "").strip() for block in blocks]


async def test_replayed_prompts_and_partial_messages(sdk, api):
    api.script("x" * 250)
    replay = {"replay-user-messages": None}
    messages = await sdk.ask(stream("hi"), extra_args=replay, include_partial_messages=True)

    assert [message.content for message in of(sdk.UserMessage, messages)] == ["hi"]
    deltas = [message.event.get("delta", {}) for message in of(sdk.StreamEvent, messages)]
    assert "".join(delta.get("text", "") for delta in deltas) == "x" * 250


async def test_verbatim_prompts(sdk, api, home):
    home.write("secret.txt", "swordfish")
    async with sdk.client(verbatim_prompts=True) as client:
        await turn(client, "/compact @secret.txt")
    assert api.requests[0].prompt == "/compact @secret.txt"
    assert "swordfish" not in said(api.requests[0])


async def test_structured_output(sdk, api):
    api.script(structured(n="three"), structured(n=3))
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    messages = await sdk.ask(output_format={"type": "json_schema", "schema": schema})
    assert messages[-1].structured_output == {"n": 3}


async def test_an_error_result_is_raised(sdk, api):
    api.default = Failure(400, "no good")
    with pytest.raises(sdk.ResultError, match="no good") as raised:
        await sdk.ask()
    assert (raised.value.api_error_status, raised.value.exit_code) == (400, 1)


async def test_agents(sdk, api):
    job = {**agent("look").input, "subagent_type": "scout"}
    api.script(ToolUse("Agent", job), "found", "done")
    scout = sdk.AgentDefinition("Looks around", "You are the scout.", tools=["Read"])
    messages = await sdk.ask(agents={"scout": scout})

    assert "You are the scout." in json.dumps(api.requests[1].body["system"])
    assert api.requests[1].tools == ["Read"]
    assert of(sdk.TaskNotificationMessage, messages)[0].status == "completed"
    assert messages[-1].result == "done"


# Interrupting


async def test_interrupt(sdk, api):
    api.script(Reply("so", Pause(600)), "again")
    async with sdk.client() as client:
        await client.interrupt()  # of nothing
        await client.query("go")
        await asyncio.to_thread(api.wait_for_requests)
        await client.interrupt()
        cut = (await response(client))[-1]
        assert (cut.subtype, cut.terminal_reason) == ("error_during_execution", "aborted_streaming")
        assert (await turn(client))[-1].result == "again"


async def test_interrupt_ends_a_running_command(sdk, api, home):
    def others():
        return set(processes_of(home)) - before

    api.script(bash("touch begun; sleep 600"))
    async with sdk.client(allowed_tools=["Bash"]) as client:
        before = set(processes_of(home))
        await client.query("go")
        while not (home.project / "begun").exists():  # no message says so
            await asyncio.sleep(0.01)
        await client.interrupt()
        messages = await response(client)
        assert of(sdk.UserMessage, messages)[0].content[0].is_error
        assert messages[-1].terminal_reason == "aborted_tools"
        while others():
            await asyncio.sleep(0.01)
        await client.set_permission_mode("plan")  # which we refuse while a task runs


async def test_interrupt_withdraws_a_permission_question(sdk, api, home):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def dither(*_):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    api.script(write("a"), "again")
    async with sdk.client(can_use_tool=dither) as client:
        await client.query("go")
        await asked.wait()
        await client.interrupt()
        assert (await response(client))[-1].terminal_reason == "aborted_tools"
        await withdrawn.wait()
        assert (await turn(client))[-1].result == "again"
    assert not (home.project / "a").exists()


# Permissions


async def test_can_use_tool_allows_changes_and_denies(sdk, api, home):
    contexts = []

    async def decide(tool, arguments, context):
        contexts.append(context)
        return {
            "a": sdk.PermissionResultAllow(),
            "b": sdk.PermissionResultAllow(updated_input={**arguments, "content": "changed"}),
            "c": sdk.PermissionResultDeny(message="not c"),
        }[os.path.basename(arguments["file_path"])]

    api.script(write("a"), write("b"), write("c"), "done")
    result = (await sdk.ask(can_use_tool=decide))[-1]

    assert {f.name: f.read_text() for f in home.project.iterdir()} == {"a": "x", "b": "changed"}
    assert api.requests[3].tool_results[0]["content"] == "not c"
    assert [d["tool_use_id"] for d in result.permission_denials] == [contexts[2].tool_use_id]
    assert [(s.type, s.mode) for s in contexts[0].suggestions] == [("setMode", "acceptEdits")]


async def test_a_denial_can_interrupt(sdk, api):
    api.script(write("a"))
    refuse = returning(sdk.PermissionResultDeny(message="stop", interrupt=True))
    async with sdk.client(can_use_tool=refuse) as client:
        assert (await turn(client))[-1].subtype == "error_during_execution"
    assert len(api.requests) == 1


async def test_updated_permissions_last_for_the_session(sdk, api, home):
    def rules(behavior, content):
        rule = getattr(sdk.library, "types", sdk).PermissionRuleValue
        return sdk.PermissionUpdate("addRules", [rule("Bash", content)], behavior)

    updates = [rules("allow", "git init:*"), rules("deny", "echo:*")]
    updates.append(sdk.PermissionUpdate("setMode", mode="acceptEdits"))
    allow = returning(sdk.PermissionResultAllow(updated_permissions=updates))
    async with sdk.client(can_use_tool=allow) as client:
        api.script(write("a"), write("b"))
        await turn(client)
        await client.set_model("haiku")
        api.script(write("c"), bash("git init d"), bash("echo hi"))
        await turn(client)

    assert len(allow.calls) == 1
    assert sorted(file.name for file in home.project.iterdir()) == ["a", "b", "c", "d"]
    assert "denied" in api.requests[3].tool_results[0]["content"]


async def test_ask_user_question(sdk, api):
    choices = [{"label": label, "description": label} for label in ("Red", "Blue")]
    questions = [{"question": "Which?", "header": "Hue", "options": choices, "multiSelect": False}]
    api.script(ToolUse("AskUserQuestion", {"questions": questions}), "done")
    answered = {"questions": questions, "answers": {"Which?": "Blue"}}
    await sdk.ask(can_use_tool=returning(sdk.PermissionResultAllow(updated_input=answered)))
    assert '"Which?"="Blue"' in api.requests[1].tool_results[0]["content"]


async def test_an_approved_plan_goes_ahead(sdk, api, home):
    allow = returning(sdk.PermissionResultAllow())
    async with sdk.client(can_use_tool=allow) as client:
        await client.set_permission_mode("plan")
        api.script(ToolUse("ExitPlanMode"), write("a"), "done")
        assert (await turn(client))[0].data["permissionMode"] == "plan"
    assert [call[0] for call in allow.calls] == ["ExitPlanMode", "Write"]
    assert (home.project / "a").exists()


async def test_bypassing_can_be_turned_off_and_on(sdk, api, home):
    env = {"IS_SANDBOX": "1"}  # or root may not bypass
    async with sdk.client(extra_args={"dangerously-skip-permissions": None}, env=env) as client:
        for mode in ("default", "bypassPermissions"):
            await client.set_permission_mode(mode)
            api.script(write(mode))
            await turn(client)
    assert [file.name for file in home.project.iterdir()] == ["bypassPermissions"]


async def test_set_permission_mode_and_model(sdk, api, home):
    async with sdk.client() as client:
        api.script(write("a"), "remember me")
        first = await turn(client)
        assert await client.set_permission_mode("acceptEdits") == {"mode": "acceptEdits"}
        await client.set_model("haiku")
        with pytest.raises(Exception, match="was not launched with"):
            await client.set_permission_mode("bypassPermissions")
        api.script(write("b"))
        second = await turn(client)

    assert [file.name for file in home.project.iterdir()] == ["b"]
    assert "haiku" in api.requests[-1].body["model"]
    assert "remember me" in said(api.requests[-1])
    assert second[-1].session_id == first[-1].session_id
    assert second[-1].total_cost_usd > first[-1].total_cost_usd


# Hooks


async def test_pre_tool_use_hooks(sdk, api, home):
    inputs = []

    async def guard(event, call, context):
        inputs.append((event, call))
        verdict = {
            "a": {"permissionDecision": "deny", "permissionDecisionReason": "not a"},
            "b": {
                "permissionDecision": "allow",
                "updatedInput": {**event["tool_input"], "content": "changed"},
            },
        }[os.path.basename(event["tool_input"]["file_path"])]
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}

    api.script(write("a"), write("b"), bash("echo unmatched"), "done")
    result = (await sdk.ask(hooks=sdk.hook("PreToolUse", guard, matcher="Write|Edit")))[-1]

    assert {file.name: file.read_text() for file in home.project.iterdir()} == {"b": "changed"}
    assert "not a" in api.requests[1].tool_results[0]["content"]
    (event, call), _ = inputs
    assert (event["tool_name"], event["session_id"]) == ("Write", result.session_id)
    assert event["transcript_path"].endswith(".jsonl") and event["cwd"] == str(home.project)
    assert [denial["tool_use_id"] for denial in result.permission_denials] == [call]


async def test_hooks_add_context_and_send_the_model_back(sdk, api):
    def context(event):
        output = {"hookEventName": event, "additionalContext": f"from {event}"}
        return returning({"hookSpecificOutput": output})

    async def insist(event, *_):
        return {} if event["stop_hook_active"] else {"decision": "block", "reason": "go on"}

    before, after = context("UserPromptSubmit"), context("PostToolUse")
    hooks = sdk.hook("UserPromptSubmit", before) | sdk.hook("PostToolUse", after)
    api.script(bash("echo hi"), "early", "late")
    messages = await sdk.ask("hello", hooks=hooks | sdk.hook("Stop", insist))

    assert before.calls[0][0]["prompt"] == "hello"
    assert after.calls[0][0]["tool_response"]["stdout"] == "hi"
    for request, text in zip(api.requests, ("from User", "from Post", "go on"), strict=True):
        assert text in said(request)
    assert messages[-1].result == "late"


async def test_callbacks_see_into_subagents(sdk, api, home):
    events = (
        "SubagentStart",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUseFailure",
        "SubagentStop",
    )
    note, allow = returning({}), returning(sdk.PermissionResultAllow())
    api.script(agent("look"), bash("touch a && false"), "looked", "done")
    hooks = {event: [sdk.HookMatcher(hooks=[note])] for event in events}
    await sdk.ask(hooks=hooks, can_use_tool=allow)

    spawning, *inside = (event for event, *_ in note.calls)
    assert (spawning["tool_name"], spawning.get("agent_id")) == ("Agent", None)
    assert tuple(event["hook_event_name"] for event in inside) == events
    assert {event["agent_id"] for event in inside} == {allow.calls[0][2].agent_id}


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
async def test_a_hook_ends_the_turn(sdk, api, event):
    api.script(bash("echo hi"))
    stop = returning({"continue_": False, "stopReason": "enough"})
    result = (await sdk.ask(hooks=sdk.hook(event, stop)))[-1]
    assert (result.terminal_reason, len(api.requests)) == ("hook_stopped", 1)


async def test_a_guard_that_times_out_blocks(sdk, api, home):
    async def hang(*_):
        await asyncio.Future()

    api.script(write("a"), "done")
    await sdk.ask(hooks=sdk.hook("PreToolUse", hang, timeout=1), allowed_tools=["Write"])
    assert not (home.project / "a").exists()


# MCP


async def test_in_process_tools(sdk, api):
    @sdk.tool("divide", "Divides", {"a": int, "b": int})
    async def divide(given):
        return {"content": [{"type": "text", "text": str(given["a"] // given["b"])}]}

    name = "mcp__calc__divide"
    api.script(*(ToolUse(name, {"a": 6, "b": b}) for b in (2, 0, "x")), "done")
    server = sdk.create_sdk_mcp_server("calc", tools=[divide])
    async with sdk.client(mcp_servers={"calc": server}, allowed_tools=[name]) as client:
        await client.set_model("haiku")
        await turn(client)
        (status,) = (await client.get_mcp_status())["mcpServers"]

    first, *requests = api.requests[-4:]
    (offered,) = [tool for tool in first.body["tools"] if tool["name"] == name]
    assert offered["input_schema"]["properties"] == {key: {"type": "integer"} for key in "ab"}
    good, raised, invalid = (request.tool_results[0] for request in requests)
    assert good["content"][0]["text"] == "3"
    assert raised["is_error"] and "by zero" in raised["content"]
    assert invalid["is_error"] and "is not of type" in invalid["content"]
    assert (status["status"], status["tools"][0]["name"]) == ("connected", "divide")


async def test_toggle_and_reconnect(sdk, api, home):
    async def state():
        (server,) = (await client.get_mcp_status())["mcpServers"]
        await turn(client)
        return server["status"], "mcp__lab__echo" in api.requests[-1].tools

    async with sdk.client(mcp_servers=mcp_server.config()["mcpServers"]) as client:
        await turn(client)
        await client.toggle_mcp_server("lab", False)
        assert await state() == ("disabled", False)
        assert sdk.native or "lab" not in home.config.read_text().split('"')  # print mode saves it
        await client.toggle_mcp_server("lab", True)
        assert await state() == ("connected", True)
        await client.reconnect_mcp_server("lab")
        assert await state() == ("connected", True)
        with pytest.raises(Exception, match="Server not found: nosuch"):
            await client.reconnect_mcp_server("nosuch")


# Background tasks


async def test_stop_task(sdk, api):
    api.script(bash("sleep 600", run_in_background=True), "started")
    async with sdk.client(allowed_tools=["Bash"]) as client:
        (started,) = of(sdk.TaskStartedMessage, await turn(client))
        await client.stop_task(started.task_id)
        async for message in client.receive_messages():
            if isinstance(message, sdk.TaskNotificationMessage):
                break
        assert (message.task_id, message.status) == (started.task_id, "stopped")
        await client.stop_task(started.task_id)  # one that is over is no error
        assert not (await turn(client))[-1].is_error


async def test_callbacks_serve_the_turn_that_a_background_agent_starts(sdk, api, home):
    def model(request):
        if "<task-notification>" in json.dumps(request.blocks):
            return write("after")
        if request.prompt == "dig":
            return Reply(Pause(first_result), "dug")
        return agent("dig", background=True) if request.prompt == "go" else "fine"

    first_result = threading.Event()
    api.default = model
    options = sdk.options(can_use_tool=returning(sdk.PermissionResultAllow()))
    async for message in sdk.query(prompt="go", options=options):
        if isinstance(message, sdk.ResultMessage):
            first_result.set()
    assert (home.project / "after").exists()
