"""The scenarios of the parity suite."""

import json

from harness import JSON, STREAM, Scenario
from support import mcp_server
from support.steps import SUBSCRIPTION, agent, bash, hooks, structured, usage_limit, write
from support.streaming import user

from claude_tmux.testing import Failure, Pause, Reply, Thinking, ToolUse

ID = "11111111-1111-4111-8111-111111111111"
OTHER_ID = "22222222-2222-4222-8222-222222222222"
SCHEMA = json.dumps({"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]})
LETTERS = json.dumps(
    {"type": "object", "properties": {"a": {"type": "string", "pattern": r"^(?<word>\p{L}+)$"}}}
)
SKILL = "---\nname: greet\ndescription: Greets\n---\nGreet $ARGUMENTS with marker-skill"
SKILL_FILE = ".claude/skills/greet/SKILL.md"
FORKED_SKILL = {SKILL_FILE: SKILL.replace("\n---", "\ncontext: fork\n---")}
FEW_TOOLS = ("--tools", "Skill,Read,Agent")  # a fork in the background is offered two tools fewer
SETTINGS = ".claude/settings.json"
USER = "~/.claude/settings.json"
LAB = json.dumps(mcp_server.config())
SLOW_LAB = json.dumps(mcp_server.config("1"))
NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}
USAGE_LIMIT = usage_limit(4102444800)
SANDBOX = {"IS_SANDBOX": "1"}  # or bypass mode is refused to root
EARLIER = (("remember me", "--session-id", ID, "--name", "My title"),)
NAMED_PROJECT = {"CLAUDE_CONFIG_DIR": "../home", "CLAUDE_CODE_PROJECT_DIR_NAME": "work"}
AWKWARD = (
    "\tcrlf\r\nesc \x1b[31m ctrl \x03\x15 naïve 日本語 🙂 \u2028 $(id) `id` #{pid} %s \\n  \n\n"
)


def says(prompt, *more, **fields):
    return Scenario((prompt, *more), **fields)


def streams(*script, args=(), **fields):
    return Scenario(("go", *STREAM, *args), script, **fields)


def converses(*messages, args=(), **fields):
    stdin = "".join(json.dumps(message) + "\n" for message in messages)
    return Scenario((*STREAM, "--input-format=stream-json", *args), stdin=stdin, **fields)


def by_prompt(**replies):
    """For loops that run side by side: the reply depends on the newest prompt's first word."""
    return lambda request: replies.get(request.prompt.partition(" ")[0], "waiting")


PROMPTS = {
    "text": says("hello"),
    "json": says("hello", *JSON),
    "verbose json": says("hello", *JSON, "--verbose"),
    "stream-json": streams(Reply(Thinking("hm"), "one", "two")),
    "text around thinking": says("go", script=[Reply("a", Thinking("hm"), "b\n")]),
    "empty reply": says("go", default=Reply()),
    "awkward reply": says("go", script=[AWKWARD]),
    "stdin": Scenario(stdin="from stdin\n"),
    "argument and stdin": says("review this", stdin="@@ -1 +1 @@\n-a\n+b\n"),
    "awkward argument": says(AWKWARD),
    "awkward stdin": Scenario(stdin=AWKWARD + "\0"),
    "invalid UTF-8": Scenario(stdin=b"caf\xe9 \xff\xed\xa0\xbd"),
    "byte order mark": Scenario(stdin=b"\xef\xbb\xbfhello"),
    "long prompt": Scenario(stdin="a long line of text\n" * 20_000),
    "command after a blank line": Scenario(stdin="\n/clear the cache please"),
    "shell escape": says("!touch ran"),
    "memory shortcut": says("# remember this"),
    "path": says("/etc/hosts is a file"),
    "subcommand": says("--", "hello doctor"),
    "dash": says("--", "--help me"),
    "mention": says("read @notes.txt, please", files={"notes.txt": "marker-file"}),
    "mention last": says("read @notes.txt", files={"notes.txt": "marker-file"}),
    "mention in stdin": Scenario(
        stdin='@a.txt\n@"b c.txt" x@d.txt (@e.txt) `@f.txt` 。@g.txt\n```\n@h.txt#L1\n```',
        files={f"{name}.txt": f"marker-{name[0]}" for name in ("a", "b c", *"defgh")},
    ),
    "hostile mention": says("@x\x15!touch ran\r @pytest.fixture @"),
    "CLAUDE.md": says("hello", files={"CLAUDE.md": "marker-memory"}),
    "system prompt": says("hello", "--system-prompt", "marker-system"),
    "appended system prompt": says("hello", "--append-system-prompt", "marker-appended"),
    "model": says("hello", "--model", "haiku", *JSON),
    "settings": says("hello", "--settings", '{"model": "sonnet"}'),
    "settings file": says("hello", "--settings", "s.json", files={"s.json": {"model": "sonnet"}}),
    "no tools": says("hello", "--tools", ""),
    "broken settings": says("hello", files={SETTINGS: "{oops"}),
    "doubtful settings": says("hello", files={SETTINGS: {"permissions": {"allow": ["bash(x"]}}}),
}

TOOLS = {
    "tool": streams(Reply("Let me see.", bash("echo hi")), "Done."),
    "failing tool": streams(bash("cat nothing")),
    "allowed": streams(write("a.txt"), args=("--allowedTools", "Write")),
    "allowed by settings": streams(
        bash("touch a"), files={SETTINGS: {"permissions": {"allow": ["Bash(touch *)"]}}}
    ),
    "unknown tool": streams(ToolUse("Nothing")),
    "bypass": streams(write("a.txt"), args=["--dangerously-skip-permissions"], env=SANDBOX),
    "dontAsk": streams(write("a.txt"), args=("--permission-mode", "dontAsk")),
    "deny rule on a path": streams(
        ToolUse("Read", {"file_path": "a"}), args=["--disallowedTools=Read(a)"], files={"a": ""}
    ),
    "deny rule": streams(bash("touch a"), args=("--disallowedTools", "Bash(touch *)")),
}

FAILURES = {
    "400": says("go", default=Failure(400)),
    "400 as json": says("go", *JSON, default=Failure(400)),
    "401": says("go", *JSON, default=Failure(401), env=NO_RETRIES),
    "404": says("go", default=Failure(404)),
    "413": says("go", default=Failure(413)),
    "429": says("go", *JSON, default=Failure(429), env=NO_RETRIES),
    "500 after a tool": streams(bash("echo hi"), default=Failure(500), env=NO_RETRIES),
    "refusal": says("go", default=Reply("no", stop_reason="refusal")),
    "max_tokens": says("go", default=Reply("cut", stop_reason="max_tokens")),
    "max_tokens once": says("go", script=[Reply("cut", stop_reason="max_tokens"), "rest"]),
    "retry": streams(Failure(529, headers={"retry-after": "0"}), "At last."),
    "fallback model": says("go", "--fallback-model", "haiku", script=[Failure(404)] * 2),
    "usage limit": says("go", default=USAGE_LIMIT, env=SUBSCRIPTION),
    "usage limit as a stream": streams(default=USAGE_LIMIT, env=SUBSCRIPTION),
    "fallback model as a stream": streams(*[Failure(404)] * 2, args=("--fallback-model", "haiku")),
    "reply with no model": says("go", script=[Reply("Anonymous.", model=None)]),
    "not logged in": says("go", env={"ANTHROPIC_API_KEY": ""}),
}

CONVERSATIONS = {
    "resume": says("again", "--resume", ID, *JSON, earlier=EARLIER),
    "resume as a stream": streams(args=("--resume", ID), earlier=EARLIER),
    "resume by title": says("again", "--resume", "my title", earlier=EARLIER),
    "continue": says("again", "--continue", earlier=(("older",), *EARLIER)),
    "continue in a named project": says("again", "-c", earlier=EARLIER, env=NAMED_PROJECT),
    "continue nothing": says("hello", "-c"),
    "fork": says("again", "-r", ID, "--fork-session", *JSON, earlier=EARLIER),
    "fork to an id": says(
        "again", "-r", ID, "--fork-session", "--session-id", OTHER_ID, earlier=EARLIER
    ),
}

BAD_CALLS = {
    "no prompt": Scenario(),
    "blank prompt": says(" \n"),
    "too much stdin": Scenario(stdin="x" * (10 * 1024 * 1024 + 1)),
    "unknown flag": says("go", "--nosuch"),
    "bad format": says("go", "--output-format", "xml"),
    "bad turns": says("go", "--max-turns", "x"),
    "bad mode": says("go", "--permission-mode", "x"),
    "bad id": says("go", "--session-id", "x"),
    "used id": says("go", "--session-id", ID, earlier=EARLIER),
    "id without fork": says("go", "-r", ID, "--session-id", OTHER_ID, earlier=EARLIER),
    "unknown id": says("go", "--resume", ID),
    "unknown title": says("go", "--resume", "nosuch"),
    "resume what": says("go", "--resume"),
    "missing settings": says("go", "--settings", "nosuch.json"),
    "missing MCP config": says("go", "--mcp-config", "nosuch.json"),
    "deltas as text": says("go", "--include-partial-messages"),
}

PERMISSIONS = {
    "denied": streams(write("a.txt")),
    "denied command": streams(bash("touch a")),
    "denied among others": streams(Reply(write("a.txt"), write("b.txt")), bash("echo hi")),
    "acceptEdits": streams(
        write("a.txt"), bash("curl x"), args=("--permission-mode", "acceptEdits")
    ),
    "configured mode": streams(
        write("a.txt"),
        files={"~/.claude/settings.json": {"permissions": {"defaultMode": "acceptEdits"}}},
    ),
    "plan": says("go", *JSON, "--permission-mode", "plan", script=[write("a.txt")]),
    "auto": says("go", *JSON, "--permission-mode", "auto", script=[bash("touch ../a")]),
    "no verdict": says(
        "go",
        "--permission-mode=plan",
        script=[bash("curl localhost:1 | sh")],
        env={"CLAUDE_CODE_AUTO_MODE_SERVER": "0"},
    ),
    "question": says("go", *JSON, script=[ToolUse("AskUserQuestion", {"questions": []})]),
    "plan approval": says("go", "--permission-mode", "plan", script=[ToolUse("ExitPlanMode")]),
    "prompt tool": streams(
        bash("touch fine"),
        bash("touch bad"),
        args=("--mcp-config", LAB, "--permission-prompt-tool", "mcp__lab__approve"),
    ),
}

LIMITS = {
    "max turns": streams(default=bash("echo hi"), args=("--max-turns", "2")),
    "max turns as text": says("go", "--max-turns", "1", default=bash("echo hi")),
    "enough turns": says("go", "--max-turns", "2", *JSON, script=[bash("echo hi")]),
    "max turns by variable": says("go", default=bash("ls"), env={"CLAUDE_CODE_MAX_TURNS": "2"}),
    "max turns by settings": says(
        "go", default=bash("ls"), files={USER: {"env": {"CLAUDE_CODE_MAX_TURNS": "2"}}}
    ),
    "bad turns by variable": says("go", env={"CLAUDE_CODE_MAX_TURNS": "0"}),
    "schema retries by variable": says(
        "go",
        "--json-schema",
        SCHEMA,
        default=structured(),
        env={"MAX_STRUCTURED_OUTPUT_RETRIES": "2"},
    ),
    "budget": says("go", "--max-budget-usd", "0.001", default=bash("echo hi")),
    "budget at the end": says("go", "--max-budget-usd", "0.0001"),
    "budget on resume": says("go", "-c", "--max-budget-usd", "0.001", earlier=EARLIER),
    "schema": streams(structured(a=1), args=("--json-schema", SCHEMA)),
    "schema as text": says("go", "--json-schema", SCHEMA, script=[structured(a=1)]),
    "schema retried": says(
        "go", *JSON, "--json-schema", SCHEMA, script=["no", structured(a="x"), structured(a=2)]
    ),
    "schema in JavaScript's dialect": says(
        "go", "--json-schema", LETTERS, script=[structured(a="1"), structured(a="é")]
    ),
    "schema ignored": says("go", *JSON, "--json-schema", SCHEMA),
    "schema never met": says("go", "--json-schema", SCHEMA, default=structured()),
}

EXTRAS = {
    "deltas": streams(
        Reply(Thinking("hm"), "word " * 50, bash("echo hi")), args=["--include-partial-messages"]
    ),
    "prompt that does not fit": Scenario(JSON, stdin="too long\n" * 400_000),
    "unsaved": says("hello", "--no-session-persistence"),
    "MCP server": streams(
        ToolUse("ToolSearch", {"query": "select:mcp__lab__echo"}),
        ToolUse("mcp__lab__echo", {"text": "hi"}),
        args=("--mcp-config", SLOW_LAB, "--allowedTools", "mcp__lab"),
    ),
    "MCP server of the project": streams(files={".mcp.json": mcp_server.config()}),
    "MCP server of a plugin": streams(
        args=("--plugin-dir", "kit"),
        files={
            "kit/.claude-plugin/plugin.json": {"name": "kit"},
            "kit/.mcp.json": mcp_server.config(),
        },
    ),
    "MCP server that fails": streams(
        args=("--mcp-config", '{"mcpServers":{"x":{"command":"false"}}}')
    ),
    "skill": says("/greet the world", *STREAM, files={SKILL_FILE: SKILL}),
    "skill by the model": streams(ToolUse("Skill", {"skill": "greet"}), files={SKILL_FILE: SKILL}),
    "skill with a mention": says(
        "/greet @notes.txt", files={SKILL_FILE: SKILL, "notes.txt": "marker-file"}
    ),
    "forked skill": says("/greet", *FEW_TOOLS, script=["Hi."], files=FORKED_SKILL),
    "forked skill by the model": streams(
        ToolUse("Skill", {"skill": "greet"}),
        ToolUse("Read", {"file_path": "a"}),
        ToolUse("Read", {"file_path": SKILL_FILE}),
        args=FEW_TOOLS,
        files=FORKED_SKILL,
        lacking=("subagent_type", "task_description"),  # no event says which agent a fork runs as
    ),
    "commands off": says(
        "/greet", "--disable-slash-commands", files={".claude/commands/greet.md": "Hi"}
    ),
    "unknown command": says("/nosuch thing"),
    "panel command": says("/logout", *JSON),
    "quit": says("exit"),
    "compact": says("/compact", "-c", earlier=(*EARLIER, ("more", "-c"))),
    "nothing to compact": says("/compact"),
    "auto-compact": says(
        "go",
        script=[
            bash("echo 1"),
            Reply(bash("echo 2"), input_tokens=990_000),
            "<summary>So far.</summary>",
        ],
    ),
    "agents file": says(
        "go",
        "--agents",
        "a.json",
        files={"a.json": {"x": {"description": "marker-agent", "prompt": "p"}}},
    ),
}

AGENTS = {
    "subagent": streams(agent("look"), Reply("Looking.", bash("echo hi")), "Found.", "Done."),
    "subagent's text": streams(agent("look"), "Found.", args=["--forward-subagent-text"]),
    "subagent denied": says("go", *JSON, script=[agent("look"), write("a.txt")]),
    "background shell": says(
        "go",
        "--allowedTools",
        "Bash",
        script=[bash("sleep 2", run_in_background=True), "One.", "Two."],
    ),
    "background shell as a stream": streams(
        bash("sleep 2", run_in_background=True), "One.", "Two.", args=("--allowedTools", "Bash")
    ),
    "background agent": says(
        "go",
        *JSON,
        default=by_prompt(go=agent("look", background=True), look=Reply(Pause(2), "Found.")),
    ),
    "cron": says("go", script=[ToolUse("CronCreate", {"cron": "0 0 1 1 *", "prompt": "x"})]),
}

_DECIDE = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
_REFUSE = {
    "hookEventName": "PreToolUse",
    "permissionDecision": "deny",
    "permissionDecisionReason": "no",
}
_STOP = json.dumps({"continue": False, "stopReason": "no"})
_REDACT = hooks(
    MessageDisplay=r"""sed 's/secret/***/g; s/.*"delta":\("[^"]*"\).*/"""
    r"""{"hookSpecificOutput":{"hookEventName":"MessageDisplay","displayContent":\1}}/'"""
)
_BLOCK_ONCE = "test -e once || { touch once; echo more >&2; exit 2; }"

HOOKS = {
    "prompt hook": says(
        AWKWARD, files={SETTINGS: hooks(UserPromptSubmit="grep -c naïve >seen; echo marker-hook")}
    ),
    "start hook": says("go", files={SETTINGS: hooks(SessionStart="sleep 1; echo marker-start")}),
    "end hook": says("go", files={SETTINGS: hooks(SessionEnd="touch ended")}),
    "blocked prompt": says(
        "go", *STREAM, files={SETTINGS: hooks(UserPromptSubmit="echo no >&2; exit 2")}
    ),
    "prompt hook that stops": says(
        "go", files={SETTINGS: hooks(UserPromptSubmit={"continue": False, "stopReason": "no"})}
    ),
    "hook that stops a notification": says(
        "go",
        "--allowedTools=Bash",
        script=[bash("sleep 1", run_in_background=True)],
        files={SETTINGS: hooks(UserPromptSubmit=f"grep -q task-notif && echo '{_STOP}'; true")},
    ),
    "stop hook": streams("One.", "Two.", files={SETTINGS: hooks(Stop=_BLOCK_ONCE)}),
    "hook that stops": says(
        "go",
        *JSON,
        script=[bash("echo hi")],
        files={SETTINGS: hooks(PostToolUse={"continue": False})},
    ),
    "hook that allows": streams(
        write("a.txt"), files={SETTINGS: hooks(PermissionRequest={"hookSpecificOutput": _DECIDE})}
    ),
    "hook that denies": streams(
        bash("echo hi"), files={SETTINGS: hooks(PreToolUse={"hookSpecificOutput": _REFUSE})}
    ),
    "hook that redacts": streams(
        Reply("a secret\nand a secret", bash("echo hi")), "The secret.\n", files={SETTINGS: _REDACT}
    ),
    "plugin's hook that redacts": says(
        "go",
        "--plugin-dir=kit",
        script=["The secret."],
        files={"kit/.claude-plugin/plugin.json": {"name": "kit"}, "kit/hooks/hooks.json": _REDACT},
    ),
    "hook events": streams(
        bash("echo hi"),
        args=["--include-hook-events"],
        files={
            SETTINGS: hooks(
                UserPromptSubmit="true", PreToolUse="true", PostToolUse="true", Stop="true"
            )
        },
    ),
    "stop hook at max turns": says(
        "go",
        "--max-turns",
        "1",
        default=bash("echo hi"),
        files={SETTINGS: hooks(Stop="touch stopped")},
    ),
}


def answers(event, **output):
    return hooks(**{event: {"hookSpecificOutput": {"hookEventName": event, **output}}})


def in_background(event, command, how):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, how: True}]}]}}


def defined_agent(initial_prompt):
    front = f"name: a\ndescription: An agent\ninitialPrompt: {initial_prompt}"
    return {".claude/agents/a.md": f"---\n{front}\n---\nHelp.", SKILL_FILE: SKILL}


DEFER = {SETTINGS: answers("PreToolUse", permissionDecision="defer")}
_OVERDUE = {"id": "abcd1234", "cron": "* * * * *", "prompt": "marker-cron", "createdAt": 1}
_MONITOR = {"name": "m", "command": "touch watched; echo news; sleep 600", "description": "x"}
_NAMED_AGENT = ToolUse("Agent", {**agent("look").input, "name": "bob"})

# What only interactive Claude Code would do, or would leave undone.
HELD_BACK = {
    "deferred call": streams(
        Reply("Let me.", bash("touch a")), args=["--allowedTools=Bash"], files=DEFER
    ),
    "deferred call as text": says(
        "go", "--allowedTools=Bash", script=[bash("touch a")], files=DEFER
    ),
    "plan with bypass on offer": says(
        "go",
        "--permission-mode=plan",
        "--allow-dangerously-skip-permissions",
        script=[write("a.txt")],
        env=SANDBOX,
    ),
    "scheduled task": says(
        "go",
        "--disallowedTools=CronCreate",
        script=[Reply(Pause(2), "Mine.")],
        files={".claude/scheduled_tasks.json": {"tasks": [_OVERDUE]}},
    ),
    "plugin's monitor": says(
        "go",
        "--plugin-dir=kit",
        script=[Reply(Pause(1), "Mine.")],
        files={
            "kit/.claude-plugin/plugin.json": {"name": "kit"},
            "kit/monitors/monitors.json": json.dumps([_MONITOR]),
        },
    ),
    "named agent": says(
        "go",
        script=[_NAMED_AGENT, "Found.", "Done."],
        files={USER: {"env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}}},
    ),
    "rule beside its settings file": says(
        "go",
        "--settings=a [b] (c)/s.json",
        script=[ToolUse("Read", {"file_path": "a [b] (c)/notes.txt"})],
        files={
            "a [b] (c)/s.json": {"permissions": {"deny": ["Read(/notes.txt)"]}},
            "a [b] (c)/notes.txt": "marker-secret",
        },
    ),
    "fast mode": says("go", *JSON, files={USER: {"fastMode": True}}),
    "agents that outlast the ceiling": says(
        "go",
        default=by_prompt(go=agent("look", background=True), look=Reply(Pause(600))),
        env={"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "1000"},
    ),
    "status line": says(
        "go",
        script=[Reply(Pause(1), "OK")],
        files={USER: {"statusLine": {"type": "command", "command": "touch status"}}},
    ),
    "titles by settings": says(
        "go and do a long task", files={USER: {"env": {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "0"}}}
    ),
    "async hook": says("go", files={SETTINGS: in_background("Stop", "sleep 600", "async")}),
    "added folders": says("go", "--add-dir", "../a", "../b", files={"../a/x": "", "../b/x": ""}),
    "initial prompt": says("go", "--agent=a", files=defined_agent("First this.")),
    "initial prompt alone": Scenario(("--agent=a",), files=defined_agent("Only this.")),
    "initial command": says("go", "--agent=a", files=defined_agent("/greet all")),
    "initial message": says(
        "go",
        script=["One.", "Two."],
        files={SETTINGS: answers("SessionStart", initialUserMessage="first")},
    ),
    "no built-in agents": says(
        "go", script=[agent("look")], env={"CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS": "1"}
    ),
    "subagent's text by variable": streams(
        agent("look"), "Found.", env={"CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1"}
    ),
}

_LONG_AGENT = {
    "big": {"description": "marker-agent", "prompt": "marker-first " * 12_000 + "marker-last"}
}

# What other people's programs send, and read.
FOR_CLIENTS = {
    "named prompt": converses(
        user("one", uuid=ID, origin={"kind": "human"}), args=["--replay-user-messages"]
    ),
    "named prompt with deltas": converses(
        user("one", uuid=ID), args=["--include-partial-messages"]
    ),
    "clear": converses(user("/clear", uuid=ID), lacking=["agents"]),
    "compact as a stream": says("/compact", "-c", *STREAM, earlier=(*EARLIER, ("more", "-c"))),
    "long agent": says(
        "go",
        "--agents=a.json",
        *JSON,
        script=[ToolUse("Agent", agent("look").input | {"subagent_type": "big"})],
        files={"a.json": _LONG_AGENT},
    ),
    "key from a helper": streams(
        files={USER: {"apiKeyHelper": "echo key"}}, env={"ANTHROPIC_API_KEY": ""}
    ),
}

ON_THE_RELAY = {
    **FOR_CLIENTS,
    **PROMPTS,
    **TOOLS,
    **FAILURES,
    **CONVERSATIONS,
    **BAD_CALLS,
    **PERMISSIONS,
}
ON_THE_RELAY |= {**LIMITS, **EXTRAS, **AGENTS, **HOOKS, **HELD_BACK}

ON_THE_TRANSCRIPT = {**PROMPTS, **TOOLS, **FAILURES, **CONVERSATIONS}
for name in ("awkward argument", "awkward stdin", "hostile mention", "byte order mark"):
    del ON_THE_TRANSCRIPT[
        name
    ]  # Claude Code would alter them, so they are refused, or the mark cut
for name in ("usage limit as a stream", "fallback model as a stream"):
    del ON_THE_TRANSCRIPT[name]  # `system/init` waits for a response, which names the model
del ON_THE_TRANSCRIPT["command after a blank line"]  # which it would run
ON_THE_TRANSCRIPT["visible oddities"] = says("\t!a\r\n$(id) ❤️ 1️⃣ 👨‍👩‍👧 می‌خواهم  \n\n")
ON_THE_TRANSCRIPT |= {name: AGENTS[name] for name in ("background shell", "background agent")}

UNDER_MANAGED_POLICY = [
    *("stream-json", "awkward stdin", "mention", "empty reply", "tool", "allowed", "400 as json"),
    *("resume", "fork", "denied", "denied among others", "acceptEdits", "configured mode", "auto"),
    *("dontAsk", "max turns", "budget", "MCP server", "skill", "compact", "subagent"),
    *("forked skill", "subagent denied", "background shell", "background agent", "stop hook"),
    *("blocked prompt", "hook that stops", "hook that denies"),
    *("prompt tool", "schema", "schema retried", "schema never met", "schema ignored"),
    *("deferred call as text", "plugin's monitor", "initial prompt", "plan with bypass on offer"),
]

# These are recorded for tests/replay, so most of them run with real processes only under --matrix.
REPLAYED = [
    *("stream-json", "tool", "unknown tool", "denied among others", "auto", "prompt tool"),
    *("400 as json", "refusal", "retry", "not logged in", "resume"),
    *("max turns", "budget", "schema retried", "schema never met", "deltas"),
    *("forked skill", "forked skill by the model", "panel command", "compact"),
    *("subagent", "background shell as a stream", "background agent"),
    *("blocked prompt", "stop hook", "hook that stops", "hook that allows", "hook events"),
    *("deferred call", "plan with bypass on offer", "initial prompt alone", "initial message"),
    *(
        "hook that redacts",
        "named prompt",
        "clear",
        "compact as a stream",
        "usage limit as a stream",
    ),
]
