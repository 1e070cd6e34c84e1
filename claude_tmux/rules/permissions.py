"""What happens where Claude Code would ask: it is denied, unless someone is there to answer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from claude_tmux.codec import Json, present
from claude_tmux.config import Config
from claude_tmux.names import NEED_A_PERSON, PRINT_MODE_NAMES
from claude_tmux.protocol.question import Question
from claude_tmux.rules import skills
from claude_tmux.rules.events import (
    Answer,
    Decided,
    Hook,
    Outcome,
    PermissionQuery,
    ToolCheck,
    ToolJudge,
)

_NO_CLASSIFIER = "No classifier"
_NO_VERDICT = re.compile("Auto mode could not evaluate|auto mode cannot determine the safety")
_NEEDS_APPROVAL = "Auto mode can't check actions in this session, so this one needs your approval"
_CAUTIONS = ("auto_mode_unchecked", "default_to_no", "suppress_always_allow_rule")
_UNCHECKED = (
    "Auto mode is unavailable: its safety check does not run for this session, so {tool} was not "
    "run. Other actions that need the check will be denied too, and retrying won't help. Finish "
    "what you can without them, then tell the user what is blocked and that they can switch to "
    "another permission mode."
)


class Permissions:
    """A call is denied if its check did not allow it and it never ran, whoever said no."""

    def __init__(self, may_bypass: bool) -> None:
        self._may_bypass = may_bypass
        self._doubted: dict[str, ToolCheck] = {}
        self._asked: set[str] = set()
        self._unchecked: set[str] = set()
        self._queries: dict[int, object] = {}
        self._judging: set[int] = set()  # the queries that stand in for auto mode's classifier
        self.questions: dict[int, Question] = {}  # for a person, oldest first
        self._subjects: dict[int, str | None] = {}  # the call that each is about, if that is known
        self._withdrawn: list[int] = []
        self.managed = False
        self.granted = False  # the client has changed the rules or the mode
        self.in_hooks = 0  # requests that the user's own hooks are looking at

    @property
    def deciding(self) -> bool:
        """Whether a dialog on the screen is about to be answered without a person."""
        return bool(self.in_hooks or self._queries)

    def abandon(self) -> None:
        """The turn was cut short, and its open questions with it."""
        self.in_hooks = 0
        self._queries.clear()
        self._withdraw(*self._subjects.values())

    def dialogs_closed(self) -> None:
        self._withdraw(None)

    def withdrawn(self) -> list[Answer]:
        """The relay still waits on the questions that were answered on the screen."""
        answers, self._withdrawn = [Answer(number, {}) for number in self._withdrawn], []
        return answers

    def checked(self, check: ToolCheck, config: Config, mode: object) -> Iterator[Answer]:
        verdict = _overruled(check, mode == "plan" and self._may_bypass)
        if verdict := _unlisted_skill(check, config) or verdict:
            check = replace(check, **verdict)
        if check.decision != "allow":
            self._doubted[check.tool_use_id] = check
        # Managed policy keeps the request from us. These modes may yet decide without one.
        personal = check.tool in NEED_A_PERSON or check.rule or check.hook
        left_to_mode = mode == "dontAsk" or (mode == "auto" and not personal)
        if check.decision == "ask" and self.managed and not (left_to_mode or config.has_decider):
            verdict = {"decision": "deny", "reason": check.reason or _not_granted(check.tool)}
        if check.id:
            yield Answer(check.id, verdict)

    def ran(self, call: str) -> None:
        self._doubted.pop(call, None)
        self._asked.discard(call)
        self._withdraw(call)

    def finished(self, call: str) -> ToolCheck | None:
        """The call's check, if the call was denied."""
        check = self._doubted.get(call)
        self.ran(call)
        return check

    def denial(self, check: ToolCheck, result: Json) -> Json:
        """An entry for `permission_denials`, given the result that the model read."""
        call, tool = check.tool_use_id, PRINT_MODE_NAMES.get(check.tool, check.tool)
        denial = {"tool_name": tool, "tool_use_id": call, "tool_input": check.input}
        if call in self._unchecked:
            denial["auto_mode_unchecked"] = "no_check_in_session"
        elif _NO_VERDICT.search(str(result.get("content"))):
            denial["auto_mode_unchecked"] = "no_verdict"
        return denial

    def requested(self, hook: Hook, config: Config) -> Iterator[Outcome]:
        tool, arguments = hook.input.get("tool_name"), hook.input.get("tool_input")
        check = self._claim(tool, arguments)
        self.in_hooks = max(0, self.in_hooks - 1)
        if "decision" in hook.result:
            self.granted |= bool(hook.result.get("decision", {}).get("updatedPermissions"))
            yield Answer(hook.id, hook.result)
        elif config.ask:  # Claude Code shows its dialog meanwhile, and takes the first answer
            self.questions[hook.id] = Question.about(str(tool), arguments or {})
            self._subjects[hook.id] = check.tool_use_id if check else None
        elif config.prompt_tool:
            self._queries[hook.id] = arguments
            request = {"tool_name": tool, "input": arguments}
            request["tool_use_id"] = check and check.tool_use_id
            if config.prompt_tool == "stdio":
                known = {
                    "permission_suggestions": hook.input.get("permission_suggestions"),
                    "agent_id": hook.input.get("agent_id"),
                }
                request |= {name: value for name, value in known.items() if value}
            yield PermissionQuery(hook.id, request)
        else:
            yield _deny(hook.id, (check and check.reason) or _not_granted(tool, hook.input))

    def decided(self, decided: Decided) -> Answer:
        arguments, reply = self._queries.pop(decided.id, {}), decided.reply
        if self.questions.pop(decided.id, None):
            del self._subjects[decided.id]
        behavior = reply.get("behavior") if isinstance(reply, dict) else None
        if decided.id in self._judging:
            self._judging.remove(decided.id)
            return Answer(decided.id, _judgement(reply if behavior else {}, arguments))
        if behavior == "allow":
            decision = {"behavior": "allow", "updatedInput": reply.get("updatedInput") or arguments}
            if updates := reply.get("updatedPermissions"):
                decision["updatedPermissions"], self.granted = updates, True
            return Answer(decided.id, {"decision": decision})
        if behavior == "deny":
            return _deny(decided.id, str(reply.get("message", "")), bool(reply.get("interrupt")))
        reason = decided.error or "the reply was neither an allow nor a deny"
        return _deny(decided.id, f"Tool permission request failed: {reason}")

    def judged(self, judge: ToolJudge, config: Config) -> Answer | PermissionQuery:
        """With no classifier, Claude Code opens a dialog that no later hook can answer."""
        check = self._doubted.get(judge.tool_use_id)
        if config.ask or not judge.reason.startswith(_NO_CLASSIFIER):
            decision = "deny" if self.managed and not config.ask else "ask"
            return Answer(judge.id, {"decision": decision, "reason": judge.reason or "Not allowed"})
        if check and config.asks_when_unchecked and config.prompt_tool == "stdio":
            self._judging.add(judge.id)
            self._queries[judge.id] = check.input
            call = {"tool_name": check.tool, "input": check.input, "tool_use_id": check.tool_use_id}
            cautions = dict.fromkeys(_CAUTIONS, True) | {"decision_reason": _NEEDS_APPROVAL}
            return PermissionQuery(judge.id, present(call | cautions | {"agent_id": check.agent}))
        self._unchecked.add(judge.tool_use_id)
        reason = _UNCHECKED.format(tool=check.tool if check else "it")
        return Answer(judge.id, {"decision": "deny", "reason": reason})

    def _withdraw(self, *calls: str | None) -> None:
        for number in [number for number, call in self._subjects.items() if call in calls]:
            del self.questions[number], self._subjects[number]
            self._withdrawn.append(number)

    def _claim(self, tool: object, arguments: object) -> ToolCheck | None:
        """The check behind a permission request, which does not carry the call's id."""
        open_ = [c for i, c in self._doubted.items() if c.tool == tool and i not in self._asked]
        check = next((c for c in open_ if c.input == arguments), open_[0] if open_ else None)
        if check:
            self._asked.add(check.tool_use_id)
        return check


def _overruled(check: ToolCheck, plans_with_bypass: bool) -> Json | None:
    """Our verdict on a call that print mode would hold back, and interactive mode does not."""
    if check.blocked is not None:
        return {"decision": "deny", "reason": f"A PreToolUse hook blocked it: {check.blocked}"}
    if check.deferred and check.agent:
        return {"decision": "deny", "reason": "A PreToolUse hook deferred it"}
    # Where bypass mode is on offer, plan mode allows everything (2.1.358).
    is_unexplained = check.decision == "allow" and not (check.read_only or check.rule or check.hook)
    if plans_with_bypass and is_unexplained:
        return {"decision": "ask", "reason": f"Cannot use {check.tool} while in plan mode."}
    return None


def _unlisted_skill(check: ToolCheck, config: Config) -> Json | None:
    if check.tool != "Skill" or check.agent or config.skills is None:
        return None
    skill = str(check.input.get("skill")).strip().removeprefix("/")
    reason = f"Skill {skill} is not in this session's skills allowlist"
    return (
        None if skills.is_allowed(skill, config.skills) else {"decision": "deny", "reason": reason}
    )


def _judgement(reply: Json, arguments: object) -> Json:
    """A verdict in the classifier's place cannot change the call."""
    if reply.get("behavior") != "allow":
        return {"decision": "deny", "reason": reply.get("message") or "It was not approved"}
    if (reply.get("updatedInput") or arguments) != arguments:
        return {"decision": "deny", "reason": "It was approved only with other arguments"}
    return {"decision": "allow"}


def _not_granted(tool: object, request: Json | None = None) -> str:
    """For where Claude Code does not tell us its own sentence."""
    path = request and request.get("tool_input", {}).get("file_path")
    if request and path and tool != "Read" and request.get("permission_mode") == "plan":
        return f"Cannot write to {path} while in plan mode."
    offers = (request or {}).get("permission_suggestions") or []
    if tool == "Bash" and [offer.get("type") for offer in offers] == ["addRules"]:
        return "This command requires approval"
    what = f"{'read from' if tool == 'Read' else 'write to'} {path}" if path else f"use {tool}"
    return f"Claude requested permissions to {what}, but you haven't granted it yet."


def _deny(question: int, message: str, interrupt: bool = False) -> Answer:
    decision: Json = {"behavior": "deny", "message": message}
    return Answer(question, {"decision": decision | ({"interrupt": True} if interrupt else {})})
