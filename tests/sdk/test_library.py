"""What our library does beyond the scenarios that it shares with the official SDK."""

import asyncio
import dataclasses
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated, TypedDict

import claude_agent_sdk
import psutil
import pytest
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport
from support.leftovers import assert_nothing_is_left, processes_of, run_folders
from support.marks import posix
from support.steps import bash, write

import claude_tmux
from claude_tmux import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    CLIConnectionError,
    CLIJSONDecodeError,
    CLINotFoundError,
    ControlError,
    HookMatcher,
    PermissionResultAllow,
    ProcessError,
    ResultError,
    ResultMessage,
    RunTimeoutError,
    StartupError,
    UsageError,
    create_sdk_mcp_server,
    query,
    run,
    sdk,
    tool,
)
from claude_tmux.argv import parse
from claude_tmux.config import replace
from claude_tmux.sdk.options import resolve
from claude_tmux.testing import Command, Failure, Pause, Reply, ToolUse, finish

pytestmark = pytest.mark.anyio

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

FOREVER = Reply("so", Pause(600))
OURS = {"backend", "watch", "ask", "keep", "warm", "trust", "timeout", "raw_log"}
OURS |= {"name", "notify", "wait_on_limit"}


# Names and options


def test_classes_have_the_official_fields():
    def fields(kind):
        return [field.name for field in dataclasses.fields(kind)]

    ours = [kind for name in vars(sdk) if dataclasses.is_dataclass(kind := getattr(sdk, name))]
    official = vars(claude_agent_sdk.types) | vars(claude_agent_sdk)
    ours.remove(ClaudeAgentOptions)
    ours.remove(sdk.RunInfo)
    assert {k.__name__: fields(k) for k in ours} == {
        k.__name__: fields(official[k.__name__]) for k in ours
    }
    assert set(fields(ClaudeAgentOptions)) == {*fields(official["ClaudeAgentOptions"]), *OURS}


def test_the_command_does_not_load_the_library():
    code = "from claude_tmux import flags; import sys; print('claude_tmux.sdk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert not hasattr(claude_tmux, "Nonsense")


@pytest.mark.parametrize(
    "given",
    [
        {"model": "m", "fallback_model": "f", "effort": "low", "max_turns": 3, "betas": ["b"]},
        {"max_budget_usd": 0.5, "max_thinking_tokens": 0, "permission_mode": "plan"},
        {"allowed_tools": ["Bash(ls:*)"], "disallowed_tools": ["Write"], "tools": []},
        {"add_dirs": [Path("a"), "b"], "setting_sources": [], "settings": "s.json"},
        {"resume": "r", "session_id": "s", "fork_session": True, "continue_conversation": True},
        {"include_partial_messages": True, "include_hook_events": True, "skills": "all"},
        {"system_prompt": "-x", "tools": {"type": "preset", "preset": "claude_code"}},
        {"system_prompt": {"type": "preset", "preset": "claude_code", "append": "more"}},
        {"system_prompt": {"type": "file", "path": "p"}, "setting_sources": ["user", "local"]},
        {"thinking": {"type": "enabled", "budget_tokens": 9, "display": "omitted"}},
        {"thinking": {"type": "disabled"}, "plugins": [{"type": "local", "path": "p"}]},
        {"mcp_servers": Path("m.json"), "strict_mcp_config": True},
        {"extra_args": {"brief": None, "name": "-n"}, "permission_prompt_tool_name": "t"},
    ],
    ids=",".join,
)
def test_options_become_the_official_sdks_flags(given):
    official = claude_agent_sdk.ClaudeAgentOptions(cli_path="claude", **given)
    argv = SubprocessCLITransport("", official)._build_command()[1:]
    ours = resolve(ClaudeAgentOptions(**given), streams_input=True)
    theirs = replace(parse(argv, dict(os.environ), os.getcwd()), began=ours.began)
    assert ours.skills is None and vars(ours) == vars(
        replace(theirs, skills=None, asks_when_unchecked=False)
    )


def test_the_sandbox_joins_the_settings():
    given = ClaudeAgentOptions(sandbox={"enabled": True}, settings='{"model": "m"}')
    merged = json.loads(resolve(given, streams_input=False).settings)
    assert merged == {"model": "m", "sandbox": {"enabled": True}}


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"user": "root"}, "option user"),
        ({"skills": ["a),Bash(*"]}, "option skills"),
        ({"output_format": {"type": "xml"}}, "option output_format"),
        ({"timeout": 0}, "greater than 0"),
        ({"cwd": "nowhere"}, "no such folder"),
        ({"extra_args": {"tmux": None}}, "--tmux is not supported"),
        ({"extra_args": {"demo": None}}, "--demo is a command"),
        ({"sandbox": {}, "settings": '{"sandbox": {}}'}, "choose one"),
        ({"can_use_tool": print, "permission_prompt_tool_name": "t"}, "choose one"),
        ({"mcp_servers": {"x": claude_agent_sdk.create_sdk_mcp_server("x")}}, "the server x"),
    ],
)
def test_what_we_cannot_do_is_refused(home, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        run("go", **given)


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="modle"):
        run("go", modle="m")
    with pytest.raises(AttributeError, match="modle"):
        ClaudeAgentOptions().modle = "m"


async def test_tools_get_schemas_from_types():
    class Point(TypedDict, total=False):
        x: float

    class Path(TypedDict):
        name: Annotated[str, "what to call it"]
        points: list[Point]

    given = {"type": "object", "properties": {"any": {}}}
    tools = [tool("t", "", schema)(None) for schema in (given, {"type": bool, "a-b": int}, Path)]
    listed = []
    for each in tools:
        server = create_sdk_mcp_server("s", tools=[each])["instance"]
        listed += (await server.handle({"id": 1, "method": "tools/list"}))["result"]["tools"]
    as_given, of_dict, of_class = (entry["inputSchema"] for entry in listed)

    assert as_given == given
    assert of_dict["properties"] == {"type": {"type": "boolean"}, "a-b": {"type": "integer"}}
    assert sorted(of_dict["required"]) == ["a-b", "type"]
    assert of_class["properties"]["name"] == {"type": "string", "description": "what to call it"}
    assert of_class["properties"]["points"]["items"] == {"$ref": "#/$defs/Point"}
    assert of_class["$defs"]["Point"]["properties"] == {"x": {"type": "number"}}


def test_a_users_program_passes_strict_typing(tmp_path_factory):
    pytest.importorskip("mypy")
    root, cache = Path(__file__).parents[2], tmp_path_factory.mktemp("mypy")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    checked = subprocess.run(
        [*mypy, f"--cache-dir={cache}", Path(__file__).with_name("typed_program.py")],
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout


# Running


async def test_run_works_in_a_running_loop_and_in_threads(api, home):
    api.default = lambda request: request.prompt.upper()
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    with ThreadPoolExecutor() as threads:
        results = [*threads.map(run, "ab"), run("c")]
    assert [result.result for result in results] == ["A", "B", "C"]
    assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]
    assert not processes_of(home) and not run_folders(home)


@posix
def test_one_prompt_needs_no_relay(api, home):
    assert run("go", extra_args={"bare": None}).result == "OK"


@posix
def test_callbacks_cost_no_restart(api, home):
    async def allow(*_):
        return PermissionResultAllow()

    async def chat():
        async with ClaudeSDKClient(options) as client:
            return await client.run("go")

    starts = {"hooks": [{"type": "command", "command": "echo >> starts"}]}
    options = ClaudeAgentOptions(
        settings=json.dumps({"hooks": {"SessionStart": [starts]}}),
        can_use_tool=allow,
        hooks={"PreToolUse": [HookMatcher("Nothing", [allow])]},
        agents={"scout": claude_tmux.AgentDefinition("Looks", "Look.")},
        mcp_servers={"empty": create_sdk_mcp_server("empty")},
    )
    assert asyncio.run(chat()).result == "OK"
    assert (home.project / "starts").read_text() == "\n"


@posix
async def test_callbacks_serve_the_turn_that_a_background_shell_starts(api, home):
    async def allow(*_):
        return PermissionResultAllow()

    wait = bash("until [ -e gate ]; do sleep 0.05; done", run_in_background=True)
    api.script(wait, "started", write("after"))
    async for message in query(prompt="go", options=ClaudeAgentOptions(can_use_tool=allow)):
        if isinstance(message, ResultMessage):
            home.write("gate", "")
    assert (home.project / "after").exists()


@needs_tmux
def test_a_watched_run_says_how_to_look_in(api, home):
    lines = []
    assert run("go", watch=True, stderr=lines.append).result == "OK"
    assert "watch this run" in lines[0]


@needs_tmux
@pytest.mark.parametrize("how", ["query", "client"])
async def test_a_kept_conversation_stays_open(api, claude_tmux, how):
    options = ClaudeAgentOptions(keep=True)
    if how == "query":
        async with aclosing(query(prompt="go", options=options)) as messages:
            await anext(message async for message in messages if isinstance(message, ResultMessage))
    else:
        async with ClaudeSDKClient(options) as client:
            await client.run("go")
    listed = claude_tmux("--list").stdout
    claude_tmux("--stop", "all")
    assert "kept" in listed


# Errors


@posix  # Wine's console garbles a dialog's redraws
def test_start_up_errors(home):
    with pytest.raises(CLINotFoundError):
        run("go", cli_path="/no/such/claude")
    with pytest.raises(StartupError, match="pass trust=True"):
        run("go", cwd=home.tmp)
    assert run("go", cwd=home.tmp, trust=True).result == "OK"


async def test_a_client_outlives_errors_in_its_requests(api, home):
    api.default = lambda request: "OK" if "again" in request.prompt else Failure(400, "no good")
    client = ClaudeSDKClient()
    with pytest.raises(CLIConnectionError, match="not connected"):
        await client.query("early")
    async with client:
        with pytest.raises(ControlError, match="rewind_files"):
            await client.rewind_files("some id")
        with pytest.raises(ResultError, match="no text"):
            await client.run(" ")
        with pytest.raises(ResultError, match="no good") as raised:
            await client.run("go")
        assert (await client.run("again")).result == "OK"
    assert pickle.loads(pickle.dumps(raised.value)).api_error_status == 400


async def test_a_timeout(api, home):
    api.script(FOREVER)
    with pytest.raises(RunTimeoutError):
        async with ClaudeSDKClient(ClaudeAgentOptions(timeout=1)) as client:
            await client.run("go")


async def test_a_death_reaches_whoever_asks(api, home):
    api.script(FOREVER)
    async with ClaudeSDKClient() as client:
        await client.query("go")
        await asyncio.to_thread(api.wait_for_requests)
        for process in processes_of(home):
            with suppress(psutil.NoSuchProcess):  # one may take another with it
                process.kill()
        with pytest.raises(ProcessError):
            [message async for message in client.receive_response()]
        with pytest.raises(ProcessError):
            await client.get_mcp_status()


def test_max_buffer_size(api, home):
    api.script("x" * 100_000)
    with pytest.raises(CLIJSONDecodeError, match="max_buffer_size"):
        run("go", max_buffer_size=50_000)


# Stopping


@pytest.mark.parametrize("kind", ["can_use_tool", "hook"])
def test_a_callback_that_raises_denies_and_stops(api, home, kind):
    async def broken(*_):
        raise ControlError("mine")  # of all errors, the one that the protocol could answer with

    guarded = {"hooks": {"PreToolUse": [HookMatcher(hooks=[broken])]}, "allowed_tools": ["Write"]}
    api.script(write("a"))
    with pytest.raises(ControlError, match="mine"):
        run("go", **(guarded if kind == "hook" else {"can_use_tool": broken}))
    assert not processes_of(home)
    assert not (home.project / "a").exists() and len(api.requests) == 1


async def test_a_callbacks_error_reaches_a_client_that_never_reads(api, home):
    called = asyncio.Event()

    async def broken(*_):
        called.set()
        raise KeyError("mine")

    api.script(write("a"))
    with pytest.raises(KeyError, match="mine"):
        async with ClaudeSDKClient(ClaudeAgentOptions(can_use_tool=broken)) as client:
            await client.query("go")
            await called.wait()


async def test_a_stream_of_prompts_that_raises_stops(api, home):
    async def prompts():
        yield {"type": "user", "message": {"role": "user", "content": "go"}}
        await asyncio.to_thread(api.wait_for_requests)
        raise KeyError("mine")

    api.script(FOREVER)
    with pytest.raises(KeyError, match="mine"):
        [message async for message in query(prompt=prompts())]
    assert not processes_of(home)


async def test_leaving_the_loop_stops_claude_code(api, home):
    api.script(FOREVER)
    async for _ in query(prompt="go"):
        break
    await asyncio.to_thread(assert_nothing_is_left, home)


def test_leaving_the_loop_and_the_program_stops_claude_code(api, home):
    program = (
        "import asyncio, claude_tmux\n"
        "async def main():\n"
        "    async for message in claude_tmux.query(prompt='go'):\n"
        "        return message.subtype\n"
        "print(asyncio.run(main()))"
    )
    api.script(FOREVER)
    finished = Command(home, sys.executable, "-W", "error", "-c", program)()
    assert (finished.stdout.strip(), finished.stderr) == ("init", "")
    assert not processes_of(home) and not run_folders(home)


@pytest.mark.parametrize("requests", [0, 1], ids=["starting", "running"])
async def test_cancelling_stops_claude_code(api, home, requests):
    async def consume():
        return [message async for message in query(prompt="go")]

    api.script(FOREVER)
    task = asyncio.ensure_future(consume())
    await asyncio.to_thread(api.wait_for_requests, requests)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not processes_of(home) and not run_folders(home)


async def test_an_interrupt_cancels_an_in_process_tool(api, home):
    running, cancelled = asyncio.Event(), asyncio.Event()

    @tool("wait", "Waits", {})
    async def wait(_):
        running.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    api.script(ToolUse("mcp__s__wait"))
    servers = {"s": create_sdk_mcp_server("s", tools=[wait])}
    options = ClaudeAgentOptions(mcp_servers=servers, allowed_tools=["mcp__s__wait"])
    async with ClaudeSDKClient(options) as client:
        await client.query("go")
        await running.wait()
        await client.interrupt()
        assert await cancelled.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGINT to send")
def test_ctrl_c_stops_run(api, home):
    api.script(FOREVER)
    program = Command(home, sys.executable, "-c", "import claude_tmux; claude_tmux.run('go')")
    process = program.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    api.wait_for_requests()
    process.send_signal(signal.SIGINT)
    assert finish(process).stderr.endswith("KeyboardInterrupt\n")
    assert not processes_of(home) and not run_folders(home)


async def test_a_store_gets_the_conversation(api, home, claude_path):
    class Store(list):
        async def append(self, key, entries):
            self.extend((key, entry) for entry in entries)

    result = await asyncio.to_thread(
        claude_tmux.run, "marker-prompt", cli_path=claude_path, session_store=(store := Store())
    )
    assert {key["session_id"] for key, _ in store} == {result.session_id}
    assert "marker-prompt" in str(store) and store[-1][1]["type"] == "cost-state"


async def test_changing_and_asking_a_client(api, home, claude_path):
    @claude_tmux.tool("greet", "Greets", {})
    async def greet(arguments):
        return {"content": []}

    options = claude_tmux.ClaudeAgentOptions(
        cli_path=claude_path, skills=["simplify"], enable_file_checkpointing=True
    )
    async with claude_tmux.ClaudeSDKClient(options) as client:
        await client.apply_flag_settings({"effortLevel": "low"})
        assert (await client.get_settings())["applied"]["effort"] == "low"
        added = await client.set_mcp_servers(
            {"own": claude_tmux.create_sdk_mcp_server("own", tools=[greet])}
        )
        assert added == {"added": ["own"], "removed": [], "errors": {}}
        await client.run("go")
        assert (await client.get_server_info())["models"]
    sent = json.dumps(api.requests[-1].body)
    assert "mcp__own__greet" in sent and "- simplify:" in sent and "- dataviz:" not in sent


async def test_errors_name_options(home, claude_path):
    with pytest.raises(claude_tmux.UsageError, match=r"resume_session_at requires resume$"):
        claude_tmux.run("go", cli_path=claude_path, resume_session_at="x")
    with pytest.raises(claude_tmux.CLINotFoundError, match="from cli_path"):
        claude_tmux.run("go", cli_path="/nowhere/claude")
