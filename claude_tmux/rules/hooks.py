"""Hooks: `--include-hook-events` for the user's, and the translation for a caller's callbacks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from claude_tmux.codec import Json
from claude_tmux.names import new_id
from claude_tmux.rules.events import Hook, HookStart

Matchers = dict[str, list[Json]]  # by event, as in a settings file

# The fields that a matcher is tried on. An event has at most one of them.
_SUBJECTS = ("tool_name", "source", "trigger", "notification_type")
_ENVELOPE = ("tool", "tool_use_id", "agentId")
# What a hook prints under `hookSpecificOutput`, and a plugin returns under the same name.
SAME_NAME = (
    *("updatedInput", "updatedToolOutput", "updatedMCPToolOutput", "decision", "retry"),
    *("sessionTitle", "suppressOriginalPrompt", "displayContent", "worktreePath"),
)
VERDICTS = ("deny", "ask", "allow")  # on a tool call, strongest first
# These end a turn. Claude Code ignores them on a plugin's PreToolUse, so the rules repeat them.
STOP_FIELDS = ("preventContinuation", "stopReason")


def matching(matchers: Matchers, hook: Hook | HookStart) -> list[Json]:
    subject = _subject(hook)
    return [m for m in matchers.get(hook.name, []) if _matches(m.get("matcher") or "*", subject)]


class HookEvents:
    """The relay sees all of an event's hooks as one, and not their output or exit codes."""

    def __init__(self, configured: Matchers) -> None:
        self.configured = configured
        self._running: dict[tuple[str, object], Json] = {}

    def started(self, hook: Hook | HookStart) -> Iterator[Json]:
        if matching(self.configured, hook):
            name = ":".join(filter(None, (hook.name, _subject(hook))))
            fields = {"type": "system", "hook_id": new_id(), "hook_name": name}
            fields = self._running[_key(hook)] = {**fields, "hook_event": hook.name}
            yield {**fields, "subtype": "hook_started"}

    def ended(self, hook: Hook) -> Iterator[Json]:
        if _key(hook) not in self._running:  # SessionStart, which precedes the relay's plan
            yield from self.started(hook)
        if fields := self._running.pop(_key(hook), None):
            refusal = hook.result.get("block") or hook.result.get("deny")
            output = refusal or "\n".join(hook.result.get("additionalContext", []))
            outcome = "error" if refusal else "success"
            streams = {"output": output, "stdout": "", "stderr": ""}
            yield {**fields, "subtype": "hook_response", **streams, "outcome": outcome}


def callback_input(hook: Hook, session: Json) -> Json:
    """What a callback gets. Plugins see PreToolUse as the tool call itself."""
    if hook.name != "PreToolUse":
        return hook.input
    call = hook.input
    return {
        **session,
        **({"agent_id": call["agentId"]} if "agentId" in call else {}),
        "hook_event_name": hook.name,
        "tool_name": call["tool"],
        "tool_input": {name: value for name, value in call.items() if name not in _ENVELOPE},
        "tool_use_id": call["tool_use_id"],
    }


def merge(name: str, result: Json, output: Json) -> Json:
    """Add a callback's output to the result so far. A refusal outranks all else."""
    merged, specific = dict(result), output.get("hookSpecificOutput") or {}
    merged |= {key: specific[key] for key in SAME_NAME if specific.get(key) is not None}
    match result:
        case {"decision": {"behavior": "deny"} as denial}:
            merged["decision"] = denial
    if context := specific.get("additionalContext"):
        merged["additionalContext"] = [*result.get("additionalContext", []), context]
    if output.get("continue") is False:
        merged |= zip(STOP_FIELDS, (True, output.get("stopReason", "")), strict=True)
    reason = specific.get("permissionDecisionReason") or output.get("reason") or "Blocked by hook"
    if name != "PreToolUse":
        return merged | ({"block": reason} if output.get("decision") == "block" else {})

    verdicts: Json = {key: merged.pop(key) for key in VERDICTS if key in merged}
    legacy = {"approve": "allow", "block": "deny"}.get(output.get("decision", ""))
    for verdict in filter(None, (specific.get("permissionDecision"), legacy)):
        # A plugin cannot defer a call. Running it would be the worse mistake.
        verdicts.setdefault(
            verdict if verdict in VERDICTS else "deny", verdict == "allow" or reason
        )
    strongest = next((key for key in VERDICTS if key in verdicts), None)
    return merged | ({strongest: verdicts[strongest]} if strongest else {})


def _subject(hook: Hook | HookStart) -> str | None:
    if hook.name == "PreToolUse":  # whose other fields are the tool's own
        return hook.input.get("tool")
    fields = ("agent_type",) if hook.name.startswith("Subagent") else _SUBJECTS
    return next((hook.input[field] for field in fields if field in hook.input), None)


def _key(hook: Hook | HookStart) -> tuple[str, object]:
    return hook.name, hook.input.get("tool_use_id")


def _matches(pattern: str, subject: str | None) -> bool:
    if subject is None or pattern == "*":
        return True
    if re.fullmatch(r"[\w|, -]+", pattern):
        names = [name.strip() for name in re.split("[|,]", pattern)]
        return subject in names or (subject == "Agent" and "Task" in names)
    try:
        return re.search(pattern, subject) is not None
    except re.error:
        return False
