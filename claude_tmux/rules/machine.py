"""The state machine of a run.

A *turn* opens when a prompt enters the conversation: ours, or one of Claude Code's own, such as
word of a background task. It closes with one `result`:

    handed_over ──► its row, TurnStart ──► rows, tools, hooks ──► TurnEnd ──► result
         └─► a hook drops the prompt, or a command asks no model ──► result

The run is *settled*, and print mode would exit, when no turn is open and no task outstanding.

A turn is a success only if we saw the loop conclude. Claude Code also reports an "answer" for a
turn that a signal cut off (2.1.358).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.names import new_id
from claude_tmux.rules import events as ev, notices, rows, skills
from claude_tmux.rules.events import Abort, Answer, Outcome
from claude_tmux.rules.forks import Forks
from claude_tmux.rules.held import Held
from claude_tmux.rules.hooks import STOP_FIELDS, HookEvents
from claude_tmux.rules.own_calls import OwnCalls
from claude_tmux.rules.partial import Partials
from claude_tmux.rules.permissions import Permissions
from claude_tmux.rules.plan import plan
from claude_tmux.rules.sent import Sent
from claude_tmux.rules.structured import ATTEMPTS, NUDGE, Structured
from claude_tmux.rules.tasks import Tasks
from claude_tmux.rules.turn import (
    Failure,
    Turn,
    cut_short,
    out_of_attempts,
    out_of_budget,
    out_of_turns,
)
from claude_tmux.rules.usage import Usage, counts

_TOO_LONG = "Prompt is too long"
_RESUME, _RESUME_VARIABLE = "Continue from where you left off.", "CLAUDE_CODE_RESUME_PROMPT"
_CUT_OFF = "The response above may be incomplete."
_GO_ON = "Your last response was cut off. Give its unfinished text again in full, with no apology."
_MOST_CUTS = 3
_AFTER_LIMIT = "The usage limit has reset. Continue from where you left off."
_LONGEST_RETRY = 600_000  # milliseconds between requests, if a limit outlasts its reset
_OURS = ("composer", "plugin", "human", "")  # origins of a prompt
_SESSION_FIELDS = ("session_id", "transcript_path", "cwd", "permission_mode")


class Rules:
    """The rules for one Claude Code process, which may serve many calls. `usage` outlives it."""

    def __init__(self, config: Config, launched: ev.Launched, usage: Usage) -> None:
        self.config = config
        self.usage = usage
        usage.restore(launched.spent)
        self.session: Json = {"session_id": launched.session_id, "cwd": config.cwd}
        self.tasks = Tasks()
        self.turn: Turn | None = None
        self.calls: dict[str, Json] = {}  # tool calls that have no result yet
        self.halted = False  # a limit was reached, or the turn was cut short
        self.has_crons = False
        self.stored_as: dict[str, str] = {}  # Claude Code's uuid for a prompt, by the caller's
        self.steering = 0  # prompts that were sent into a turn, and have not entered yet
        # Those that come before the caller's first.
        self.own_prompts = [config.variable(_RESUME_VARIABLE) or _RESUME] * bool(launched.deferred)
        self.permissions = Permissions(launched.may_bypass)
        self._launched = launched
        self._next: Turn | None = None  # of the prompt that was handed over, until it enters
        self._own_calls = OwnCalls(launched.deferred)
        self._forks = Forks(config.forward_subagent_text)
        self.held = Held()
        self._hook_events = HookEvents(launched.hooks)
        self._structured = Structured(config.json_schema) if config.json_schema else None
        self._partials = Partials() if config.include_partial_messages else None
        self._init: Json = {}
        self._agents: dict[str, None] = {}
        self._tool_results: dict[str, Any] = {}
        self._command_text: str | None = None
        self._stopped: tuple[str, ...] = ()
        self._mode_since = 0
        self._waiting_since = 0  # for the model
        self._state = ev.State("idle")
        self.waiting_for: str | None = None  # a dialog that nothing of ours is going to answer

    @property
    def plan(self) -> Json:
        return plan(self.config, self._structured, self._launched)

    @property
    def has_prompt(self) -> bool:
        """Whether a prompt of the caller's has yet to get its result."""
        return bool(self._next or self.steering or (self.turn and self.turn.prompted))

    @property
    def settled(self) -> bool:
        return not (self.turn or self.has_prompt or self.tasks.outstanding)

    @property
    def done(self) -> bool:
        """Whether print mode would exit now, if its input had ended."""
        return self.settled or (self.halted and not (self.turn or self.has_prompt))

    @property
    def resets_at(self) -> int:
        """When the usage limit that the turn waits for ends, or 0."""
        return self.turn.resets_at if self.turn else 0

    @property
    def can_steer(self) -> bool:
        """Whether a tool is running, so that the turn will make another request."""
        turn = self._launched.can_submit and self.turn
        return bool(turn and self.calls and turn.stop_reason == "tool_use" and not self.halted)

    def handed_over(self, at: int, message: Json | None = None, text: str = "") -> None:
        self.halted, self._next = False, Turn(at, prompted=True)
        self._next.sent.messages += filter(None, [message])
        self._next.command = text[1:200].partition(" ")[0].strip()

    def feed(self, event: ev.Event) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for due in self.held.due(event):
            for outcome in self._react(due):
                outcomes += (
                    self.held.take(self.stamp(outcome)) if isinstance(outcome, dict) else [outcome]
                )
        outcomes += self.held.release()
        outcomes += self.permissions.withdrawn()
        is_stuck = self._state.status == "waiting" and not self.permissions.deciding
        what = (self._state.waiting_for or "an answer") if is_stuck else None
        if what != self.waiting_for:
            self.waiting_for = what
            outcomes.append(ev.NeedPerson(what))
        return outcomes

    def fail(self, reason: str, at: int, message: Json | None = None) -> Json:
        """The result of a prompt that cannot run, or of a run that cannot go on."""
        turn, self._next = self._next or self.turn or Turn(at, prompted=True), None
        turn.failure = cut_short(reason)
        turn.sent.messages = turn.sent.messages or [message or {}]
        return self.stamp(self._close(turn, at))

    def made_exact(self, result: Json, exited: ev.Exited) -> Json:
        """The last result, once Claude Code has exited."""
        self.usage.restore(exited.spent)
        self.usage.limit("maxOutputTokens", exited.max_output)
        known = {"usage": counts(exited.usage)} if exited.usage else {}
        return result | self.usage.fields() | known

    def stamp(self, message: Json) -> Json:
        fields = {"session_id": self.session["session_id"], "uuid": message.get("uuid") or new_id()}
        if message["type"] in ("system", "result", "rate_limit_event"):
            fields["written_at"] = rows.timestamp(ev.now())
        return message | fields

    def _react(self, event: ev.Event) -> Iterator[Outcome]:
        match event:
            case ev.Chunk() if self._partials:
                if event.kind == "stop":
                    self.held.answered(None, event.usage)
                yield from map(self._sent.mark, self._partials.chunk(event))
            case ev.Row():
                yield from self._row(event)
            case ev.TurnStart(agent=None) if self.turn and self.turn.goes_on:
                self.turn.id, self.turn.goes_on, self._waiting_since = event.turn, False, event.at
                self.turn.resets_at = 0
            case ev.LimitOver() if self.turn and 0 < self.turn.resets_at <= event.at:
                self.turn.resets_at = 0
                yield ev.Continue(_AFTER_LIMIT)
            case ev.TurnStart(agent=None):
                turn = self.turn or self._open(event.at, is_ours=True)  # a command has no row
                turn.id, turn.count = event.turn, 1
                self._waiting_since, self._command_text = event.at, None
                yield self._init_message()
                yield from self._replays(turn, event.at)
            case ev.TurnEnd():
                yield from self._turn_end(event)
            case ev.Submitted(drop=str(reason)):
                yield from self._answered_locally(reason, event.at, by_hook=True)
            case ev.Dropped():
                yield from self._dropped(event)
            case ev.Entered():
                self.steering -= 1
                if self.turn:
                    self.turn.prompted = True
                    self.turn.sent.messages.append(event.message)
                    yield from self._replays(self.turn, event.at)
            case ev.ModeChanged():
                self.session["permission_mode"], self._mode_since = event.mode, event.at
                self.permissions.granted = True
                yield notices.mode_changed(event.mode)
            case ev.Compaction(agent=None):
                yield notices.compaction(event.outcome)
            case ev.Documents():
                self._own_calls.read(event.paths)
            case ev.Skills():
                yield Answer(event.id, skills.listing(event.text, self.config.skills or ()))
            case ev.Scheduled():  # print mode runs these only between the turns of a stream
                yield Answer(event.id, self.config.streams_input)
            case ev.Ending():
                self.usage.cost = event.cost
            case ev.CommandRan() if self._unstarted:
                self._command_text, self.usage.cost = event.text, event.cost
                self.usage.limit("contextWindow", {self._init.get("model", ""): event.window})
                if event.idle:
                    yield from self._answered_locally(event.text, event.at)
            case ev.State():
                if self._state.status == "waiting" != event.status:
                    self.permissions.dialogs_closed()
                self._state = event
                self.permissions.granted |= event.status == "waiting" and self.config.ask
                if event.status == "idle" and self._command_text is not None:
                    yield from self._answered_locally(self._command_text, event.at)
            case ev.Oversized() if self.turn and self.turn.api_error is None:
                self.turn.api_error, self.turn.stop_reason = _TOO_LONG, "stop_sequence"
                self.turn.terminal_reason, self.halted = "blocking_limit", True
                self.turn.error_details = {"api_error": "prompt_too_long"}
                yield rows.local_reply(_TOO_LONG, event.at, "stop_sequence")
            case ev.Step():
                yield from self._step(event)
            case ev.StepEnd():
                self.held.answered(event.agent, event.usage)
                self.usage.meter(event.cost, (event.usage or {}).get("model"))
                yield from self.tasks.responded(event)
                if self.turn and self.turn.id and self._halt_if_over_budget(event.cost):
                    yield Abort(self.turn.id)
            case ev.Hook():
                yield from self._hook(event)
            case ev.HookStart():
                self.permissions.in_hooks += event.name == "PermissionRequest"
                yield from self._hook_events.started(event)
            case ev.ToolCheck():
                yield from self._check(event)
            case ev.ToolRun():
                self.permissions.ran(event.tool_use_id)
            case ev.ToolJudge():
                yield self.permissions.judged(event, self.config)
            case ev.Decided():
                yield self.permissions.decided(event)
            case ev.ToolDone(agent=None):
                self._tool_results[event.tool_use_id] = event.result
                if self.calls.get(event.tool_use_id, {}).get("name") == "EnterPlanMode":
                    self.session["permission_mode"] = "plan"
                yield from self.tasks.tool_done(event, self.calls.get(event.tool_use_id, {}))
            case ev.Output():
                yield Answer(event.id, self._output(event.input))
            case ev.Spawn():
                yield from self.tasks.spawned(event)
            case ev.Fork():
                yield from self._forks.feed(event)
            case ev.Report():
                yield from self._report(event)
            case ev.TaskStopped():
                yield from self.tasks.stopped(event.task, event.at)
            case ev.Agent():
                self._agents[event.name] = None
            case ev.Displays():
                self.held.display.is_on = True
            case ev.Managed():
                self.permissions.managed = True
                self.session |= event.session
            case ev.Described():
                self._init |= event.fields

    # The conversation

    def _row(self, row: ev.Row) -> Iterator[Outcome]:
        if row.door in ("queue", "prompt", "delivery"):
            yield from self.tasks.row(row)
        if row.door in ("prompt", "delivery") and not row.agent:
            is_ours = row.origin.kind in _OURS
            # A prompt that a hook has stopped may still get rows, after its result.
            is_due = self.has_prompt if is_ours else row.message.text not in self._stopped
            if self.turn is None and row.is_typed:
                self.turn, self.halted = Turn(row.at, prompted=True), False
            elif self.turn is None and is_due:
                self._stored(self._open(row.at, is_ours).sent, row)
            elif self.turn and self._next and row.origin.kind == "composer":  # into another's turn
                self.turn.prompted, self.turn.sent, self._next = True, self._next.sent, None
                self._stored(self.turn.sent, row)
                yield from self._replays(self.turn, row.at)
        if row.door == "queue" or row.origin.kind == "composer":
            return
        if row.door == "response":
            row.response = {"usage": self.held.usage_of(row.agent)} | row.response
            self.tasks.called(row)
            self.calls |= {b["id"]: b for b in row.message.content if b["type"] == "tool_use"}
        result = None
        for block in row.message.content if row.door == "tool-result" else ():
            call = block.get("tool_use_id", "")
            made = self.calls.pop(call, {})
            result = self._tool_results.pop(call, None) or rows.refusal_of(block)
            if self.turn and rows.is_forbidden_path(block) and made:
                skipped = rows.as_checked(made, self.session["cwd"])
                self.turn.denials.append(self.permissions.denial(skipped, block))
            if check := self.permissions.finished(call):
                if turn := self.turn or self._unstarted:
                    turn.denials.append(self.permissions.denial(check, block))
                by_hook = check.hook and check.decision == "deny"
                if not (self.config.prompt_tool or by_hook or (row.agent and self._unstarted)):
                    yield rows.denied(check, block)

        running = self.turn and self.turn.id is not None and not self.turn.is_over
        if spawn := self.tasks.agents.get(row.agent or ""):
            yield from rows.of_subagent(row, spawn, self.config.forward_subagent_text)
        elif row.agent:
            yield from self._forks.feed(row)
        elif row.door == "compaction" and (turn := self._unstarted):
            turn.after_init += rows.of_compact_command(row)
        elif row.message.type == "system":
            if self.turn and row.message.name in ("api_error", "model_fallback"):
                self.turn.response_id = None
            if row.message.name != "informational" or running:
                yield from rows.notice(row)
        elif self.turn and running:
            yield from self._main_row(self.turn, row, result)

    def _stored(self, sent: Sent, row: ev.Row) -> None:
        sent.row = row.uuid
        self.stored_as |= dict.fromkeys(sent.uuids[:1], row.uuid)

    def _replays(self, turn: Turn, at: int) -> Iterator[Json]:
        if self.config.replay_user_messages:
            yield from turn.sent.replay(at)

    def _main_row(self, turn: Turn, row: ev.Row, tool_result: object) -> Iterator[Json]:
        if self._own_calls.hides(row):
            turn.count -= self._own_calls.is_deferred(row)  # it counted in an earlier run
            return
        if row.message.type == "assistant":
            given_id = row.response.get("id")
            if row.origin.model == rows.SYNTHETIC and self._may_go_on(turn, row):
                turn.goes_on, turn.cuts = True, turn.cuts + 1
                return
            if self.config.wait_on_limit and (resets_at := rows.resets_at(row)):
                soonest = row.at + min(1000 << turn.limits, _LONGEST_RETRY)
                turn.resets_at, turn.limits = max(resets_at, soonest), turn.limits + 1
                turn.goes_on, turn.requests, turn.response_id = True, turn.requests - 1, None
                yield from rows.rate_limit(row)
                return
            if row.origin.model == rows.SYNTHETIC:
                row, turn.response_id = rows.as_print_mode_words_it(row), None
                turn.error_details = row.details
                yield from rows.rate_limit(row)
            if turn.response_id is None or given_id not in (None, turn.response_id):
                turn.next_response(given_id)
            for block in row.message.content:
                turn.add(block)
            turn.stop_reason = row.response.get("stop_reason") or turn.stop_reason
            self.usage.api_ms += max(0, row.at - self._waiting_since)
            turn.first_reply_at = turn.first_reply_at or row.at
            message = turn.sent.mark(rows.assistant(row, turn.response_id))
            yield from self._partials.around(message) if self._partials else [message]
        elif row.message.type == "user":
            turn.count += 1
            # A result may come between the blocks of a response, which only a `Step` would show.
            if row.door not in ("tool-result", "tool-message") or not turn.requests:
                turn.response_id = None
            turn.text = ""
            yield rows.user(row, tool_result)
        elif row.message.name == "hook_stopped_continuation":
            turn.terminal_reason = turn.terminal_reason if turn.concluded else "hook_stopped"
            turn.concluded = True
        if self.permissions.managed and row.message.type != "attachment":
            self._in_place_of_hooks(turn, row)
        self._waiting_since = row.at

    def _may_go_on(self, turn: Turn, error: ev.Row) -> bool:
        """Print mode asks for the rest of a response that was cut off; interactive mode fails."""
        is_cut = error.message.text.endswith(_CUT_OFF) and turn.stop_reason != "tool_use"
        return is_cut and turn.cuts < _MOST_CUTS and self._launched.can_submit

    def _in_place_of_hooks(self, turn: Turn, row: ev.Row) -> None:
        """Under managed policy, rows must tell us what Stop would."""
        tools = {block.get("name") for block in row.message.content} - {None}
        turn.concluded = not (tools or rows.is_interruption(row))
        was_stopped = row.door == "tool-result" and turn.output is None
        turn.terminal_reason = "hook_stopped" if was_stopped else "completed"
        self.has_crons |= bool(tools & {"CronCreate", "ScheduleWakeup"})

    def _init_message(self) -> Json:
        mode = self.session.get("permission_mode") or self._launched.mode
        known = {"permissionMode": mode, "agents": [*self._agents]}
        fields = self._init | {name: value for name, value in known.items() if value}
        return notices.init({"cwd": self.session["cwd"], **fields}, self._sent)

    # Hooks, limits and structured output

    def _hook(self, hook: ev.Hook) -> Iterator[Outcome]:
        yield from self._hook_events.ended(hook)
        result = hook.result
        if hook.name == "PreToolUse" and self.turn and "agentId" not in hook.input:
            self.turn.stop_after_tools |= {k: result[k] for k in STOP_FIELDS if k in result}
        in_main_loop = "agent_id" not in hook.input and hook.name != "PreToolUse"
        if hook.name == "SessionStart" and hook.input.get("source") in ("startup", "resume"):
            self.own_prompts += filter(None, [result.get("initialUserMessage")])
        if hook.name == "SessionStart" and hook.input.get("source") == "clear":
            yield notices.reset(self._sent, hook.at)
            yield self.tasks.changed()
        if in_main_loop and hook.began >= self._mode_since:  # or it names the mode before
            self.session |= {key: hook.input[key] for key in _SESSION_FIELDS if key in hook.input}
        if (turn := self.turn) and in_main_loop:
            if hook.name == "Stop":
                turn.response_id, result = None, self._stop(turn, hook)
            elif hook.name == "PostToolBatch":
                result = result | turn.stop_after_tools
        if hook.name == "PermissionRequest":
            yield from self.permissions.requested(hook, self.config)
        elif hook.id:
            yield Answer(hook.id, result)

    def _stop(self, turn: Turn, hook: ev.Hook) -> Json:
        self.tasks.listed(hook.input.get("background_tasks", []))
        self.has_crons = bool(hook.input.get("session_crons"))
        turn.concluded = True
        if hook.result.get("preventContinuation"):
            turn.terminal_reason = "stop_hook_prevented"
        elif self._structured and turn.output is None and not turn.nudged:
            turn.nudged = True
            return {"block": NUDGE} | hook.result
        return hook.result

    def _check(self, check: ev.ToolCheck) -> Iterator[Outcome]:
        turn, call = self.turn, self.calls.get(check.tool_use_id)
        is_deferred = check.deferred and check.id and check.decision != "deny" and not check.agent
        if is_deferred and call and turn and turn.calls <= 1:  # print mode defers only a lone call
            self.halted = True
            turn.deferred = {key: call[key] for key in ("id", "name", "input")}
            yield ev.Defer(check.tool_use_id, turn.id or "", check.id)
        elif self._own_calls.allows(check):
            yield Answer(check.id, {"decision": "allow"})
        else:
            mode = self.session.get("permission_mode")
            yield from self.permissions.checked(check, self.config, mode)

    def _step(self, step: ev.Step) -> Iterator[Outcome]:
        if self.turn and not step.agent:
            if step.id and (response := self._own_calls.response()):
                yield Answer(step.id, response)
                return
            self.turn.requests, self.turn.response_id = self.turn.requests + 1, None
            if 0 < self.config.max_turns < self.turn.requests:
                self._halt(out_of_turns(self.config.max_turns))
        self._halt_if_over_budget(step.cost)
        if step.id:
            yield Answer(step.id, not self.halted)
        self.held.requested(step.agent)
        self.usage.meter(step.cost)
        if self._partials and self.turn and not step.agent and not self.halted:
            self._partials.request(self.turn.next_response(), step)
            yield notices.requesting(self._sent)

    def _output(self, output: Json) -> Json:
        assert self._structured
        fault = self._structured.fault(output)
        attempts = self.config.number("MAX_STRUCTURED_OUTPUT_RETRIES", ATTEMPTS)
        if turn := self.turn:
            turn.output = turn.output if fault else output
            turn.invalid_outputs += bool(fault)
            turn.concluded |= not (fault or self._launched.can_submit)  # a hook of ours will end it
            if fault and turn.invalid_outputs >= attempts:
                self._halt(out_of_attempts(attempts, fault))
        accepted = {"result": "Structured output provided successfully", "isEnd": True}
        return {"deny": fault} if fault else accepted

    def _halt(self, failure: Failure) -> None:
        self.halted = True
        if turn := self.turn or self._next:
            turn.failure = turn.failure or failure

    def _halt_if_over_budget(self, cost: float | None) -> bool:
        if is_over := self.usage.is_over_budget(self.config, cost):
            self._halt(out_of_budget(self.config.max_budget_usd))
        return is_over

    def _report(self, report: ev.Report) -> Iterator[Outcome]:
        if report.agent in self.tasks.agents:
            yield Answer(report.id, None)
            return
        if turn := self._unstarted:  # the caller's own `/skill` forked
            turn.text, self.usage.cost = report.text, report.cost
            if report.status != "completed":
                turn.failure = turn.failure or cut_short(report.text)
            shown = list(self._forks.commanded(report, turn.command))
            yield from (message for message in shown if message["type"] == "system")
            turn.after_init += [message for message in shown if message["type"] != "system"]
            yield ev.Note(f"The skill's result:\n{report.text}")
        else:
            yield from self._forks.feed(report)
        self.tasks.forget(report.agent)
        yield Answer(report.id, {"consumed": report.text or "done"})

    # The end of a turn

    def _turn_end(self, end: ev.TurnEnd) -> Iterator[Outcome]:
        self.held.answered(end.agent, None)
        if end.usage:
            self.usage.add(end.usage)
            self.usage.limit("contextWindow", {end.usage.get("model", ""): end.window})
            self.usage.limit("maxOutputTokens", end.max_output)
        if end.agent:
            yield from self.tasks.agent_ended(end)
            return
        self.usage.cost = end.cost
        if (turn := self.turn) is None:
            return
        turn.usage = counts(end.usage or {}, turn.usage)
        if self._halt_if_over_budget(end.cost):
            pass
        elif turn.goes_on and end.reason != "aborted":
            yield ev.AwaitReset(turn.resets_at) if turn.resets_at else ev.Continue(_GO_ON)
            return
        elif self.tasks.rewoken and turn.concluded and not self.config.streams_input:
            turn.goes_on, turn.concluded = True, False  # print mode would have waited for the hook
            return
        elif end.reason in ("error", "refusal"):
            turn.api_error, turn.terminal_reason = turn.text, "api_error"
            turn.stop_reason = "refusal" if end.reason == "refusal" else "stop_sequence"
        elif not turn.is_over and (end.reason == "aborted" or not turn.concluded):
            where = "aborted_tools" if turn.stop_reason == "tool_use" else "aborted_streaming"
            self._halt(cut_short("The turn was interrupted", where))
            self.permissions.abandon()
        self.calls = {} if self.halted else self.calls
        yield self._close(turn, end.at)

    def _answered_locally(self, text: str, at: int, by_hook: bool = False) -> Iterator[Json]:
        self._command_text = None
        if turn := self._unstarted:
            turn.text = turn.text or text
            yield self._init_message()
            yield from self._replays(turn, at)
            yield from turn.after_init
            if by_hook:  # its notice comes too, but may come after the result
                yield notices.blocked(text)
            elif turn.text:
                yield rows.local_reply(turn.text, at)
            yield self._close(turn, at)

    def _dropped(self, event: ev.Dropped) -> Iterator[Json]:
        self._stopped = (event.text, event.reason)
        message = ev.Message("user", content=[{"type": "text", "text": event.text}])
        yield from self.tasks.row(ev.Row("prompt", message, at=event.at))
        turn = self.turn or Turn(event.at, prompted=False)
        if turn.id is None and not turn.prompted:
            turn.text = event.reason
            yield self._close(turn, event.at)

    @property
    def _sent(self) -> Sent:
        return turn.sent if (turn := self.turn or self._next) else Sent()

    @property
    def _unstarted(self) -> Turn | None:
        """The turn of the prompt that was handed over, while no model has been asked."""
        turn = self._next or self.turn
        return turn if turn and turn.prompted and turn.id is None else None

    def _open(self, at: int, is_ours: bool) -> Turn:
        if is_ours and self._next:
            self.turn, self._next = self._next, None
        else:
            self.turn = Turn(at, prompted=is_ours and self.steering > 0)
        self.halted &= not self.turn.prompted
        return self.turn

    def _close(self, turn: Turn, at: int) -> Json:
        self.turn, self._next = (None if each is turn else each for each in (self.turn, self._next))
        self.usage.results += 1
        self._forks.clear()
        if turn.prompted:
            self._own_calls.withdraw()
        return turn.result(at) | self.usage.fields() | {"result_index": self.usage.results - 1}
