"""What is recorded: some of the parity suite's scenarios, and dialogues over streaming input."""

import json
from dataclasses import dataclass, replace

from harness import STREAM, Scenario
from scenarios import (
    DEFER,
    LAB,
    ON_THE_RELAY,
    REPLAYED,
    SETTINGS,
    USER,
    in_background,
    says,
    streams,
)
from support.steps import bash, write
from support.streaming import control, user
from test_parity import NOT_IN_A_TRANSCRIPT, NOT_UNDER_MANAGED_POLICY

from claude_tmux.testing import Cut, Pause, Reply, Thinking, ToolUse


@dataclass
class Case:
    scenario: Scenario
    # Each is a message or a line to send, a function of the output so far, `Until` or `Respond`.
    steps: tuple = ()
    lacking: tuple = ()  # what print mode prints here and we do not
    earlier: tuple = ()  # scripts and arguments that the same program runs first
    # Where we differ from print mode on purpose: patterns for our results, responses and error.
    outline: list | None = None


@dataclass
class Until:
    """Read up to the next message of this type or subtype."""

    kind: str


@dataclass
class Respond:
    """Answer the next control request. A string is an error."""

    response: dict | str

    def to(self, request):
        is_error = isinstance(self.response, str)
        body = {"subtype": "error", "error": self.response} if is_error else {"subtype": "success"}
        body |= {} if is_error else {"response": self.response}
        return {
            "type": "control_response",
            "response": body | {"request_id": request["request_id"]},
        }


RESULT, RESPONSE = Until("result"), Until("control_response")
ASKS = "--permission-prompt-tool=stdio"
BASH = "--allowedTools=Bash"


def stop_the_task(heard):
    return control("stop_task", task_id=next(m["task_id"] for m in heard if "task_id" in m))


def dialogue(*steps, args=(), lacking=(), outline=None, **fields):
    scenario = Scenario(("--input-format=stream-json", *STREAM, *args), **fields)
    return Case(scenario, steps, (*lacking, "maxOutputTokens"), outline=outline)  # see the harness


def callbacks(**matchers):
    hooks = {name: [{"matcher": m, "hookCallbackIds": [name]}] for name, m in matchers.items()}
    return control("initialize", hooks=hooks)


def specific(event, **output):
    return Respond({"hookSpecificOutput": {"hookEventName": event, **output}})


def on_the_transcript(name):
    scenario = ON_THE_RELAY[name]
    files = {**scenario.files, ".claude/settings.local.json": {"disableAllHooks": True}}
    return Case(replace(scenario, files=files), lacking=NOT_IN_A_TRANSCRIPT)


def under_policy(name):
    scenario = replace(ON_THE_RELAY[name], policy={"env": {"MANAGED": "1"}})
    return Case(scenario, lacking=NOT_UNDER_MANAGED_POLICY)


_REWAKE = in_background(
    "Stop", "test -e once || { touch once; echo fix >&2; exit 2; }", "asyncRewake"
)
# Claude Code skips a whole file for one bad value, which shows only once it has started.
_SKIPPED = {"permissions": {"defaultMode": "acceptEdits"}, "model": 7}

CALLS = {
    name: Case(ON_THE_RELAY[name], lacking=ON_THE_RELAY[name].lacking) for name in REPLAYED
} | {
    "tool on the transcript": on_the_transcript("tool"),
    "denied under policy": under_policy("denied"),
    "response that is cut off": Case(
        says("go", script=[Reply(Thinking("hm"), Pause(0.5), Cut("On")), "One."])
    ),
    "hook that rewakes": Case(says("go", script=["Wrong.", "Right."], files={SETTINGS: _REWAKE})),
    "restart for a mode that we misjudged": Case(streams(write("a"), files={USER: _SKIPPED})),
    "bad schema": Case(says("go", "--json-schema", '{"type": 7}')),
    "deferred call resumed": Case(
        says("on", "--continue", BASH, script=["Ran.", "Went on."]),
        earlier=[([bash("touch a")], ("go", BASH, "--settings", json.dumps(DEFER[SETTINGS])))],
    ),
    "death during a tool": Case(
        streams(bash("kill -9 $PPID"), args=[BASH]),
        outline=["result: .+", "ProcessError: .+"],
    ),
}

_FOR_THE_SESSION = [
    {
        "type": "addRules",
        "rules": [{"toolName": "Bash", "ruleContent": "touch *"}],
        "behavior": "allow",
        "destination": "session",
    },
    {"type": "addDirectories", "directories": ["../tmp"], "destination": "session"},
]

_NOTIFIED = [bash("sleep 2", run_in_background=True), "One.", Reply(Pause(1), "Two."), "Three."]

DIALOGUES = {
    "two prompts": dialogue(
        *(user("1"), RESULT, {"type": "keep_alive"}, user("2"), RESULT),
        args=["--replay-user-messages"],
        env={"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"},
        outline=["result: OK", "result: OK"],
    ),
    "callbacks": dialogue(
        *(callbacks(UserPromptSubmit=None, PreToolUse="Bash|Edit", PostToolUse="^Ba.*"), RESPONSE),
        *(user("go"), specific("UserPromptSubmit", additionalContext="more")),
        specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="no"),
        specific("PreToolUse", permissionDecision="allow"),
        *(Respond({"continue": False, "stopReason": "enough"}), RESULT),
        script=[bash("touch a"), bash("touch b")],
    ),
    "callback with nobody left": dialogue(
        *(callbacks(PreToolUse=None), user("go")),
        script=[bash("touch a")],
        args=[BASH],
        outline=["initialize: success", "result: OK"],
    ),
    "permission answers": dialogue(
        *(user("go"), Respond({"behavior": "deny", "message": "no"}), Respond("broken")),
        *(Respond({"behavior": "allow", "updatedInput": {"command": "touch d"}}), RESULT),
        script=[write("a"), bash("touch b"), bash("touch c")],
        args=[ASKS],
    ),
    "grants outlive a restart": dialogue(
        *(user("1"), Respond({"behavior": "allow", "updatedPermissions": _FOR_THE_SESSION})),
        *(RESULT, control("set_permission_mode", mode="dontAsk"), RESPONSE, user("2"), RESULT),
        script=[bash("touch a"), "One.", bash("touch b"), "Two."],
        args=[ASKS],
        lacking=["status"],
    ),
    "initialize with options": dialogue(
        control("initialize", appendSystemPrompt="more", systemPrompt=["a", "b"], hooks=None),
        *(RESPONSE, user("go"), RESULT),
    ),
    "refused initialize": dialogue(
        *(control("initialize", toolAliases={"a": "b"}), user("go")),
        outline=["initialize: .*cannot serve its field toolAliases", "UsageError: .*toolAliases"],
    ),
    "interrupt": dialogue(
        *(user("1"), Until("stream_event"), control("interrupt"), RESULT),
        *(control("interrupt"), RESPONSE, user("2"), RESULT),
        script=[Reply("So.", Pause(600))],
        args=["--include-partial-messages"],
        outline=[
            *("result: The turn was interrupted", "interrupt: success", "interrupt: success"),
            "result: OK",
        ],
    ),
    "changes during a turn": dialogue(
        *(user("1"), Until("control_request"), control("set_model", model="haiku"), RESPONSE),
        *(control("set_permission_mode", mode="acceptEdits"), RESPONSE, user("2")),
        script=[write("a"), "One.", lambda request: request.body["model"]],
        args=[ASKS],
        outline=[
            *("set_model: success", "set_permission_mode: success"),
            *("result: One.", "result: .*haiku.*"),
        ],
    ),
    "model": dialogue(
        *(control("set_model", model="haiku"), RESPONSE, user("go"), RESULT), lacking=["user"]
    ),
    "servers": dialogue(
        *(control("mcp_toggle", serverName="lab", enabled=False), RESPONSE),
        *(control("mcp_status"), RESPONSE, control("mcp_reconnect", serverName="x"), RESPONSE),
        *(control("get_context_usage"), RESPONSE),
        args=["--mcp-config", LAB],
    ),
    "settings": dialogue(
        *(control("initialize", skills=[], settings={"language": "Welsh"}, title="t"), RESPONSE),
        *(control("apply_flag_settings", settings={"effortLevel": "max"}), RESPONSE),
        *(control("set_max_thinking_tokens", max_thinking_tokens=0), RESPONSE),
        *(control("mcp_set_servers", servers=json.loads(LAB)["mcpServers"]), RESPONSE),
        *(control("rewind_files", user_message_id="x"), RESPONSE, user("go"), RESULT),
        script=[ToolUse("Skill", {"skill": "simplify"})],
        outline=[*[r"\w+: success"] * 4, "rewind_files: .*not enabled.", "result: OK"],
    ),
    "bad requests": dialogue(
        *(control("levitate"), RESPONSE, control("set_permission_mode", mode="x"), RESPONSE),
        *(control("set_permission_mode", mode="bypassPermissions"), RESPONSE),
        *(
            control("stop_task"),
            RESPONSE,
            user([{"type": "audio"}]),
            RESULT,
            control("end_session"),
        ),
        outline=[
            *("levitate: .*cannot serve.*", "set_permission_mode: .*not a permission mode"),
            *("set_permission_mode: .*not launched with.*", "stop_task: .*Expected `str`.*"),
            *("result: a prompt can hold text.*", "end_session: success"),
        ],
    ),
    "stopped task": dialogue(
        *(user("go"), RESULT, control("set_model", model="haiku"), RESPONSE),
        *(stop_the_task, RESPONSE),
        script=[bash("sleep 600", run_in_background=True)],
        args=[BASH],
        outline=["result: OK", "set_model: .*would end the background tasks", "stop_task: success"],
    ),
    "steering": dialogue(
        *(user("go"), Until("assistant"), user("steer"), RESULT),
        script=[bash("sleep 1.5"), "Steered."],
        args=[BASH],
    ),
    "budget across a restart": dialogue(
        *(user("1"), RESULT, control("set_permission_mode", mode="acceptEdits"), RESPONSE),
        *(user("2"), RESULT),
        args=["--max-budget-usd=0.001"],
        # Print mode's `usage` leaves out the request that broke the budget.
        outline=["result: OK", "set_permission_mode: success", "result: Reached maximum budget.*"],
    ),
    "last prompt during a notification": dialogue(
        *(user("go"), RESULT, Until("init"), user("last")),
        script=_NOTIFIED,
        args=[BASH],
    ),
    "results around a notification": dialogue(
        *(user("go"), RESULT, Until("init"), user("last"), RESULT, RESULT),
        script=_NOTIFIED,
        args=[BASH],
    ),
    "end of a busy session": dialogue(
        *(user("go"), Until("init"), control("end_session"), RESULT),
        script=[Reply(Pause(600))],
        outline=["end_session: success", "result: .*while it was busy", "ProcessError: .*busy"],
    ),
    "line that is not JSON": dialogue(user("go"), RESULT, "{nope"),
    "line that is no message": dialogue(
        *(user("1"), {"type": "user"}, user("2")),
        outline=["result: OK", "InputError: .*Expected a user message.*"],
    ),
}

CASES = CALLS | DIALOGUES
