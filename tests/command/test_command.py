"""Our own flags, and what the parity suite cannot compare."""

import json
import os
import stat
import sys
import threading

import psutil
import pytest
from support.leftovers import processes_of
from support.marks import posix
from support.steps import ENDLESS_CONTEXT, bash, write

from claude_tmux import __version__
from claude_tmux.argv import parse
from claude_tmux.claude.program import find_claude
from claude_tmux.errors import CLINotFoundError
from claude_tmux.testing import Pause, Reply, finish

TEXT = "naïve 日本語 🙂\r\nsecond line\n"
ID = "11111111-1111-4111-8111-111111111111"


def test_the_three_formats(api, claude_tmux, backend):
    api.default = TEXT
    assert claude_tmux("hello").stdout == TEXT
    result = json.loads(claude_tmux("-p", "hello", "-o", "json").stdout)
    assert (result["result"], result["usage"]["output_tokens"]) == (TEXT, 10)
    assert result["total_cost_usd"] == sum(m["costUSD"] for m in result["modelUsage"].values()) > 0
    stream = claude_tmux("hello", "-o", "stream-json").messages
    assert [message["type"] for message in stream] == ["system", "assistant", "result"]
    assert [request.prompt for request in api.requests] == ["hello"] * 3


def test_a_denial(api, home, claude_tmux):
    api.script(write("a.txt"))
    denials = claude_tmux("go", "-o", "json").result["permission_denials"]
    assert [denial["tool_name"] for denial in denials] == ["Write"]
    assert not (home.project / "a.txt").exists()


def test_messages_come_as_they_happen(api, claude_tmux):
    seen = threading.Event()
    api.script(Reply("early", Pause(seen), "late"))
    process = claude_tmux.start("go", "-o", "stream-json", "--include-partial-messages")
    assert any(b'"text_delta","text":"early"' in line for line in process.stdout)
    seen.set()
    assert json.loads(process.stdout.readlines()[-1])["result"] == "earlylate"
    assert finish(process).code == 0


def test_the_largest_prompt_arrives_whole(api, claude_tmux):
    line = 'é🙂 "quoted" \\ @@ and someone@example.com\n'
    prompt = line * (10 * 1024 * 1024 // len(line.encode()))
    assert claude_tmux(stdin=prompt, env=ENDLESS_CONTEXT).stdout == "OK\n"
    assert [request.prompt == prompt for request in api.requests] == [True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_an_input_file(api, home, claude_tmux, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    (home.root / "in put.txt").write_bytes((mark + TEXT).encode(encoding))
    assert claude_tmux("read:", "--input-file", "../in put.txt").code == 0
    assert api.requests[0].prompt == f"read:\n{TEXT}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("café".encode("cp1252"), "bad byte at 3: save it as UTF-8"),
        ("no mark".encode("utf-16-le"), "NUL characters: save it as UTF-8"),
        (b"x" * (10 * 1024 * 1024 + 1), "exceeds 10MB"),
        (None, "No such file"),
    ],
    ids=["cp1252", "UTF-16 without a BOM", "too large", "missing"],
)
def test_a_bad_input_file(api, home, claude_tmux, content, cause):
    if content:
        (home.project / "in.txt").write_bytes(content)
    done = claude_tmux("--input-file", "in.txt")
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert cause in done.stderr


def test_settings_in_utf16(api, home, claude_tmux):
    (home.project / "s.json").write_text('{"model": "haiku"}', encoding="utf-16")
    assert claude_tmux("go", "--settings", "s.json").code == 0
    assert "haiku" in api.requests[0].body["model"]


def test_cwd(api, home, claude_tmux):
    home.write("é 日本 #{x};/notes.txt", "marker-file")
    done = claude_tmux(
        "@notes.txt", "--cwd", "project/é 日本 #{x};", "-o", "stream-json", cwd=home.root
    )
    assert done.messages[0]["cwd"] == str(home.project / "é 日本 #{x};")
    assert "marker-file" in json.dumps(api.requests[0].body)


@posix
def test_a_raw_log_is_private(api, home, claude_tmux, backend):
    api.default = "marker-reply"
    claude_tmux("hello", "--raw-log", "raw.log")
    log = home.project / "raw.log"
    assert b"Claude" in log.read_bytes()
    assert home.env["ANTHROPIC_API_KEY"].encode() not in log.read_bytes()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


@posix
def test_size_and_environment(api, home, claude_tmux, backend):
    api.script(
        bash("stty size <$(readlink /proc/$PPID/fd/1 || echo /dev/$(ps -o tty= -p $PPID)); env")
    )
    env = {"MINE": "a b;#{c}", "CLAUDE_TMUX_SIZE": "91x27", "CLAUDE_CODE_ENTRYPOINT": "sdk-py"}
    claude_tmux(
        "go",
        "--allowedTools",
        "Bash",
        "--dangerously-skip-permissions",
        env=env | {"IS_SANDBOX": "1"},
    )
    lines = api.requests[1].tool_results[0]["content"].splitlines()
    assert lines[0] == "27 91"
    assert {"MINE=a b;#{c}", "CLAUDE_CODE_ENTRYPOINT=sdk-py"} <= set(lines)
    assert not [
        line for line in lines if line.startswith(("CLAUDE_TMUX_RELAY", "CLAUDE_TMUX_SIZE"))
    ]


def test_no_text_of_the_callers_is_on_claudes_command_line(api, home, claude_tmux):
    go_on = threading.Event()
    api.script(Reply(Pause(go_on), "OK"))
    secrets = ("--system-prompt=secret", '--settings={"env":{"A":"secret"}}')
    process = claude_tmux.start("secret", *secrets, '--mcp-config={"mcpServers":{},"x":"secret"}')
    api.wait_for_requests()
    lines = [child.cmdline() for child in psutil.Process(process.pid).children()]
    go_on.set()
    assert finish(process).code == 0
    assert lines and "secret" not in str(lines)


def test_the_users_configuration_is_left_alone(home, claude_tmux):
    settings = home.write("~/.claude/settings.json", {"model": "sonnet"})
    before = settings.read_bytes()
    claude_tmux("hello", "--model", "haiku", "--permission-mode", "acceptEdits")
    assert settings.read_bytes() == before
    assert list(home.project.iterdir()) == []


def test_a_conversation_passes_back_and_forth(api, claude_tmux, claude_p):
    claude_tmux("one", "--session-id", ID)
    claude_p("two", "--continue")
    result = claude_tmux("three", "--continue", "-o", "json").result
    claude_p("four", "--resume", ID)
    assert (result["session_id"], result["num_turns"], result["usage"]["input_tokens"]) == (
        ID,
        1,
        100,
    )
    history = json.dumps(api.requests[-1].body["messages"])
    assert all(f'"{word}"' in history for word in ("one", "two", "three", "four"))
    assert "claude-tmux" not in history


@posix
@pytest.mark.parametrize("stem", ["x" * 100 + "/" + "y" * 100, "e\u0301 🙂"], ids=["long", "odd"])
def test_continuing_whatever_the_folders_name(api, home, claude_tmux, claude_p, stem):
    stem = home.project / stem
    for name in ("mine", "other"):
        (stem / name).mkdir(parents=True)
        claude_p(name, cwd=stem / name)
    claude_tmux("again", "-c", cwd=stem / "mine")
    assert '"mine"' in json.dumps(api.requests[-1].body["messages"])


def test_no_session_persistence(home, claude_tmux):
    result = claude_tmux("hello", "--no-session-persistence", "-o", "json").result
    assert result["total_cost_usd"] > 0
    assert [totals["inputTokens"] for totals in result["modelUsage"].values()] == [100]
    assert list(home.path.rglob("*.jsonl")) == []


def test_a_skill_that_forks_leaves_its_answer_in_the_conversation(api, home, claude_tmux):
    home.write(".claude/skills/look/SKILL.md", "---\ndescription: x\ncontext: fork\n---\nLook")
    api.script("marker-found")
    assert claude_tmux("/look").stdout == "marker-found\n"
    claude_tmux("and?", "--continue")
    assert "marker-found" in json.dumps(api.requests[1].body)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["go", "--tmux"], "--tmux is not supported: use --watch"),
        (["go", "--bg"], "--bg is not supported"),
        (["go", "--timeout", "soon"], "must be a number greater than 0"),
        (["go", "--cwd", "nowhere"], "there is no such folder"),
        (["go", "--claude-path", "./nothing"], "is not a Claude Code that we can run"),
        (["go", "--raw-log", "nowhere/log"], "cannot write the raw log"),
        (["two", "words"], "put the whole prompt in quotes"),
        (["--new", "go"], "write --new=VALUE, or put -- before the prompt"),
        (["go", "--settings", '{"model": 5}'], "refuses what --settings holds"),
        (["/model haiku"], "use `claude -p`"),
    ],
)
def test_a_bad_call(api, claude_tmux, args, cause):
    done = claude_tmux(*args)
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("schema", ["{", "[]", '{"type": "nothing"}'])
def test_a_bad_schema(api, claude_tmux, schema):
    done = claude_tmux("go", "--json-schema", schema)
    assert (done.code, done.stdout, api.requests) == (1, "", [])
    assert done.stderr.startswith("Error: --json-schema ")


def test_a_variadic_flag_that_takes_the_prompt_is_named(api, claude_tmux):
    assert "--allowedTools took 'go'" in claude_tmux("--allowedTools", "Bash", "go").stderr
    assert claude_tmux("--allowedTools", "Bash", "Edit", "--", "doctor").code == 0
    assert api.requests[0].prompt == "doctor"


def test_a_prompt_may_start_with_a_dash(api, claude_tmux):
    claude_tmux("- first\n- second")
    assert api.requests[0].prompt == "- first\n- second"


@posix
def test_claude_may_be_a_script_that_runs_it(api, home, claude_tmux, claude_path):
    script = home.write("~/.local/bin/claude", f'#!/bin/sh\n"{claude_path}" "$@"\n')
    script.chmod(0o755)
    env = {"CLAUDE_TMUX_CLAUDE_PATH": "", "PATH": os.defpath}
    result = claude_tmux("hello", "-o", "json", env=env).result
    assert "costUSD" in next(iter(result["modelUsage"].values())), "it did not exit gently"
    assert processes_of(home) == []


def test_a_missing_claude(home, monkeypatch):
    monkeypatch.setattr(sys, "path", [])  # where the Agent SDK's copy would be found
    with pytest.raises(
        CLINotFoundError, match="install Claude Code, or name it with --claude-path"
    ):
        find_claude(parse([], {**home.env, "CLAUDE_TMUX_CLAUDE_PATH": "", "PATH": ""}, "."))


def test_demo(api, claude_tmux):
    done = claude_tmux("--demo", "hello")
    assert (done.code, api.requests) == (0, [])
    assert done.stdout.endswith("your prompt: hello\n")
    assert "scripted" in done.stderr


def test_help_fits_a_screen(claude_tmux):
    lines = claude_tmux("--help").stdout.splitlines()
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 80
    assert "--raw-log" in claude_tmux("--help", "all").stdout


def test_version(claude_tmux):
    assert claude_tmux("-v").stdout == f"claude-tmux {__version__}\n"


def test_trace(claude_tmux):
    done = claude_tmux("hello", "--trace")
    assert done.stdout == "OK\n"
    assert " ms  ready, on the relay\n" in done.stderr


def test_nothing_heavy_is_imported_before_claude_starts(claude_tmux):
    code = (
        "import sys; before = set(sys.modules); "
        "import claude_tmux.cli.main, claude_tmux.host.claim; "
        "print(*set(sys.modules) - before)"
    )
    claude_tmux.argv = (sys.executable, "-c", code)
    heavy = {"asyncio", "enum", "json", "msgspec", "re", "socket", "subprocess", "typing"}
    assert set(claude_tmux().stdout.split()) & heavy == set()
