"""Every hook event, each thing that a hook can answer, and each field of a handler."""

import json
import sys

from claude_tmux.testing import Failure, Pause, Reply, ToolUse
from sweep import situations as s
from sweep.case import PLAIN, PROBE, WRITE, Case, agent, allow, bash, does, env, flags
from sweep.situations import hook

# fmt: off
ASKING_SERVER = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for message in map(json.loads, sys.stdin):
    method, serial = message.get("method"), message.get("id")
    if method == "initialize":
        send(id=serial, result={"protocolVersion": message["params"]["protocolVersion"],
            "serverInfo": {"name": "lab", "version": "1"}, "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send(id=serial, result={"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]})
    elif method == "tools/call":
        call = serial
        send(id="ask", method="elicitation/create", params={"message": "Name?", "requestedSchema":
            {"type": "object", "properties": {"name": {"type": "string"}}}})
    elif serial == "ask":
        send(id=call, result={"content": [{"type": "text", "text": json.dumps(message)}]})
    elif serial is not None:
        send(id=serial, error={"code": -32601, "message": "no such method"})
"""
ELICITS = does(s.ECHO, files={".mcp.json": {"mcpServers": {"lab": {
    "command": sys.executable, "args": ["-c", ASKING_SERVER]}}}}) | allow("mcp__lab")
TASKS = env(CLAUDE_CODE_ENABLE_TODO_TOOLS="1") | does(
    ToolUse("TaskCreate", {"subject": "a", "description": "b"}),
    ToolUse("TaskUpdate", {"taskId": "1", "status": "completed"}))
COMPACTS = s.RESUMED | Case(prompt="/compact briefly")
WORKTREE = s.GIT | does(agent(isolation="worktree"))
MAKES_TREE = hook("WorktreeCreate", "mkdir <root>/tree; echo <root>/tree")
WRITES_TWICE = does(WRITE, ToolUse("Write", {"file_path": "next.txt", "content": "y"}))


def changes(name):
    """A file changes in mid-run, with time for a watcher to notice."""
    return allow("Bash(change)") | does(
        Reply(Pause(0.7), bash("change")), Reply(Pause(2), "Done."),
        files={name: "{}", "../bin/change": f"#!/bin/sh\necho '{{\"language\": \"x\"}}' > {name}"})


# Event: a situation in which it fires. Each is run with a hook that records its input, and with
# one that exits 2.
EVENTS = {
    "SessionStart": PLAIN, "InstructionsLoaded": PLAIN, "UserPromptSubmit": PLAIN,
    "MessageDisplay": PLAIN, "PreToolUse": PLAIN, "PermissionRequest": PLAIN, "PostToolUse": PLAIN,
    "PostToolBatch": PLAIN, "SubagentStart": PLAIN, "SubagentStop": PLAIN, "Stop": PLAIN,
    "SessionEnd": PLAIN,
    "Notification": ELICITS,
    "Setup": flags("--init"),
    "UserPromptExpansion": Case(prompt="/greet Ann"),
    "PostToolUseFailure": does(bash("cat nothing")),
    "PermissionDenied": s.AUTO | env(CLAUDE_CODE_AUTO_MODE_SERVER="0") | does(
        bash("mark risky"), aside="<block>yes</block><reason>No.</reason>"),
    "TaskCreated": TASKS, "TaskCompleted": TASKS,
    "StopFailure": does(*[Failure(400)] * 30) | env(CLAUDE_CODE_MAX_RETRIES="0"),
    "ConfigChange": changes(".claude/settings.json"),
    "CwdChanged": does(bash("cd .claude"), Reply(Pause(0.3), "Done.")),
    "WorktreeCreate": WORKTREE,
    "WorktreeRemove": MAKES_TREE | flags("--worktree", "tree"),  # neither fires it
    "PreCompact": COMPACTS, "PostCompact": COMPACTS,
    "Elicitation": ELICITS, "ElicitationResult": ELICITS,
}

CONTEXT = {"additionalContext": "From a hook."}
UNIVERSAL = {
    "continue": {"continue": False, "stopReason": "Enough."},
    "systemMessage": {"systemMessage": "Note.", "suppressOutput": True,
                      "terminalSequence": "\a"},
    "decision": {"decision": "block", "reason": "Not so."},
}
UNIVERSAL_ON = ("SessionStart", "UserPromptSubmit", "UserPromptExpansion", "PreToolUse",
                "PostToolUse", "PostToolBatch", "SubagentStop", "Stop", "PreCompact")


def granting(**update):
    updates = [{"destination": "localSettings", **update}]
    return {"decision": {"behavior": "allow", "updatedPermissions": updates}}


# "Event label": its hookSpecificOutput, or (that, situation).
SPECIFIC = {
    **{f"{event} additionalContext": CONTEXT for event in (
        "SessionStart", "Setup", "UserPromptSubmit", "UserPromptExpansion", "PreToolUse",
        "PostToolUse", "PostToolUseFailure", "PostToolBatch", "SubagentStart", "SubagentStop",
        "Stop")},
    "SessionStart initialUserMessage": {"initialUserMessage": "First this."},
    "SessionStart sessionTitle": {"sessionTitle": "Title", "reloadSkills": True},
    "SessionStart watchPaths": ({"watchPaths": ["<root>/project/watched"]},
                                changes("watched") | hook("FileChanged")),
    "UserPromptSubmit sessionTitle": {"sessionTitle": "Title"},
    "MessageDisplay displayContent": {"displayContent": "Shown."},
    "MessageDisplay displayContent as text": ({"displayContent": "Shown."}, s.TEXT),
    **{f"PreToolUse {answer}": {"permissionDecision": answer, "permissionDecisionReason": "So."}
       for answer in ("allow", "deny", "ask")},
    "PreToolUse defer": ({"permissionDecision": "defer"}, does(PROBE)),
    "PreToolUse updatedInput": ({"updatedInput": {"command": "echo other"}}, does(PROBE)),
    "PermissionRequest updatedInput": {"decision": {
        "behavior": "allow", "updatedInput": {"file_path": "other.txt", "content": "y"}}},
    "PermissionRequest message": {"decision": {"behavior": "deny", "message": "No."}},
    "PermissionRequest interrupt": ({"decision": {"behavior": "deny", "interrupt": True}},
                                    WRITES_TWICE),
    **{f"PermissionRequest {kind}": (
        granting(type=kind, behavior="allow", rules=[{"toolName": "Write"}]), WRITES_TWICE)
       for kind in ("addRules", "replaceRules", "removeRules")},
    **{f"PermissionRequest {kind}": granting(type=kind, directories=["<root>/bin"])
       for kind in ("addDirectories", "removeDirectories")},
    "PermissionRequest setMode": (
        granting(type="setMode", mode="acceptEdits", destination="session"), WRITES_TWICE),
    "PermissionDenied retry": {"retry": True},
    "PostToolUse updatedToolOutput": ({"classifierContext": "Fine.", "updatedToolOutput": {
        "stdout": "other", "stderr": "", "interrupted": False}}, does(PROBE)),
    "PostToolUse updatedMCPToolOutput": ({"updatedMCPToolOutput": "other"}, s.MCP),
    "Elicitation action": {"action": "accept", "content": {"name": "Ann"}},
    "ElicitationResult action": {"action": "accept", "content": {"name": "Ann"}},
}

HANDLERS = {
    "if": hook("PreToolUse", **{"if": "Bash(probe*)"}, statusMessage="Wait", shell="bash"),
    "args": hook("Stop", "record", args=["Stop"]),
    "timeout": hook("Stop", "sleep 5; mark late", timeout=0.3),
    "exit 1": hook("UserPromptSubmit", "echo oops >&2; exit 1"),
    "plain stdout": hook("UserPromptSubmit", "echo Plain."),
    "async": hook("Stop", "sleep 1; mark late", **{"async": True}),
    "async SessionEnd": hook("SessionEnd", "sleep 0.5; mark late", **{"async": True}),
    "asyncRewake": hook("PostToolUse", "sleep 1; echo Wake. >&2; exit 2", "Bash", asyncRewake=True),
    "http": hook("Stop", type="http", url="<collector>/hook", headers={"x-sweep": "yes"}),
    "mcp_tool": s.MCP | hook("UserPromptSubmit", type="mcp_tool", server="lab", tool="echo",
                             input={"text": "${prompt}"}),
    "prompt": Case(aside='{"ok": false, "reason": "No.", "impossible": true}')
        | hook("Stop", type="prompt", prompt="Well?", model="haiku"),
    "continueOnBlock": Case(aside='{"ok": false, "reason": "No."}')
        | hook("PostToolUse", matcher="Bash", type="prompt", prompt="Well?", continueOnBlock=True),
    "agent": does("Done.", subscript=(ToolUse("StructuredOutput", {"ok": True}),))
        | hook("Stop", type="agent", prompt="SUBTASK"),
}

NOT_RUN = {
    "Agent teams exist only in interactive mode, where we turn them off": "TeammateIdle",
    "Only /add-dir, which print mode lacks, and a control request fire it": "DirectoryAdded",
}
# fmt: on


def _once(event, command):
    """A hook that answers only once, so that one which blocks lets the run end."""
    if event.endswith("Stop") or event == "PermissionRequest":
        command = f"record {event}; mkdir <root>/once 2>/dev/null || exit 0; {command}"
    return hook(event, command)


def _prints(event, output):
    return _once(event, f"printf %s '{json.dumps(output)}'")


def _cases():
    for event, situation in EVENTS.items():
        yield f"{event} input", situation | hook(event)
        yield f"{event} exit 2", situation | _once(event, "echo Refused. >&2; exit 2")
    for event in UNIVERSAL_ON:
        for label, output in UNIVERSAL.items():
            yield f"{event} {label}", EVENTS[event] | _prints(event, output)
    for label, entry in SPECIFIC.items():
        event = label.split()[0]
        output, situation = entry if isinstance(entry, tuple) else (entry, EVENTS[event])
        specific = {"hookSpecificOutput": {"hookEventName": event, **output}}
        yield label, situation | _prints(event, specific)
    for label, case in HANDLERS.items():
        yield f"handler {label}", case


_SUPPRESSED = {"hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": True}

CASES = {
    **dict(_cases()),
    "UserPromptSubmit suppressOriginalPrompt": _prints(
        "UserPromptSubmit", {**UNIVERSAL["decision"], "hookSpecificOutput": _SUPPRESSED}
    ),
    "UserPromptSubmit input with a mention": hook("UserPromptSubmit") | Case(prompt="@notes.txt"),
    "SessionStart input on resuming": s.RESUMED | hook("SessionStart"),
    "SessionStart input on forking": s.RESUMED | flags("--fork-session") | hook("SessionStart"),
    "SessionStart CLAUDE_ENV_FILE": hook("SessionStart", "echo export A=b >> $CLAUDE_ENV_FILE"),
    "Setup input for maintenance": flags("--maintenance") | hook("Setup"),
    "Setup input for init-only": flags("--init-only") | s.TEXT | hook("Setup"),
    "FileChanged input": changes("watched") | hook("FileChanged", matcher="watched"),
    "Notification input on a denial": hook("Notification"),
    "WorktreeCreate path": MAKES_TREE | WORKTREE | hook("WorktreeRemove"),
}
