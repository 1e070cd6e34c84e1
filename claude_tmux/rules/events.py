"""What a driver reports, and what the rules order in return.

Both drivers give these events, though the transcript gives only a few of them. The relay's
`tell` and `ask` calls are decoded straight into them.
"""

from __future__ import annotations

import time
from typing import Any

from msgspec import Struct, field

from claude_tmux.codec import Json


def now() -> int:
    return time.time_ns() // 1_000_000


class Event(Struct, kw_only=True, tag_field="type"):
    at: int = 0  # milliseconds since the epoch
    id: int = 0  # if not 0, Claude Code is waiting for an `Answer`
    agent: str | None = field(default=None, name="agentId")  # None in the main loop


class Message(Struct):
    type: str = ""
    name: str = ""  # a notice's subtype, or an attachment's type
    content: list[Json] = []
    is_meta: bool = field(default=False, name="isMeta")

    @property
    def text(self) -> str:
        return "".join(block.get("text", "") for block in self.content)


class Origin(Struct):
    kind: str = ""
    model: str = ""


class Row(Event, tag="row"):
    """The conversation gained a prompt, a block of a response, a tool's result or a notice."""

    door: str
    message: Message
    uuid: str = ""
    origin: Origin = field(default_factory=Origin)
    response: Json = {}  # its id, stop reason and usage, from the transcript
    details: Json = {}  # more fields of print mode's message, from there or from the debug log
    is_typed: bool = field(default=False, name="isTyped")  # a person's own prompt


class TurnStart(Event, tag="turn.start"):
    turn: str = field(default="", name="turnId")


class TurnEnd(Event, tag="turn.end"):
    reason: str  # answer, aborted, refusal or error
    usage: Json | None = None
    cost: float | None = None
    answer: str | None = None  # a subagent's
    window: int | None = None  # the model's context, in tokens
    max_output: dict[str, int] = {}  # by model


class Ending(Event, tag="ending"):
    """The conversation is saved, and the user's SessionEnd hooks have run."""

    reason: str = ""
    cost: float | None = None


class Oversized(Event, tag="oversized"):
    """The prompt does not fit, and Claude Code would send only its two ends. Print mode fails."""


class Step(Event, tag="step"):
    """A request is about to be made. If it is a question, the answer says whether it may."""

    index: int
    model: str = ""
    cost: float | None = None


class StepEnd(Event, tag="step.end"):
    usage: Json | None = None
    cost: float | None = None


class Chunk(Event, tag="chunk", rename="camel"):
    """A piece of a response."""

    kind: str
    call: str = ""  # a `tool` chunk's
    index: int = 0
    text: str = ""
    json: str = ""
    name: str = ""
    stop_reason: str | None = None
    usage: Json | None = None


class Spawn(Event, tag="spawn"):
    tool_use_id: str = ""
    prompt: str = ""
    description: str = ""
    background: bool = False
    subagent_type: str = field(default="", name="subagentType")


class Fork(Event, tag="fork"):
    """The Skill tool has forked. The answer is the call's outcome."""

    tool_use_id: str
    result: Json


class Report(Event, tag="report"):
    """A subagent reports. An answer other than None takes the place of its delivery."""

    status: str
    text: str = ""
    cost: float | None = None


class ToolCheck(Event, tag="tool.check"):
    """The permission check has judged a call. An answer overrules it."""

    tool_use_id: str
    tool: str
    input: Any = None
    reason: str = ""
    decision: str = "deny"
    rule: str = ""  # the rule that decided, or the event whose hook did
    hook: str = ""
    read_only: bool = field(default=False, name="isReadOnly")
    deferred: bool = False  # by a PreToolUse hook, which interactive Claude Code ignores
    blocked: str | None = None  # by one with `asyncRewake`, which it does not wait for


class ToolJudge(Event, tag="tool.judge"):
    """Auto mode's classifier leaves a call to a person."""

    tool_use_id: str
    reason: str = ""


class ToolRun(Event, tag="tool.run"):
    """A call that its check did not allow runs after all."""

    tool_use_id: str


class ToolDone(Event, tag="tool.done"):
    tool_use_id: str
    result: Any = None


class Output(Event, tag="output"):
    """The model called the tool for structured output."""

    input: Json


class HookStart(Event, tag="hook.start"):
    name: str
    input: Json = {}


class Hook(Event, tag="hook"):
    """One of the settings hooks' events, with what the user's own hooks made of it."""

    name: str
    input: Json = {}
    result: Json = {}
    began: int = 0


class State(Event, tag="state"):
    status: str  # busy, waiting or idle
    waiting_for: str = field(default="", name="waitingFor")


class Dropped(Event, tag="dropped"):
    """A hook has kept a task's notification from the model."""

    text: str
    reason: str


class Scheduled(Event, tag="scheduled"):
    """A scheduled prompt is due. The answer says whether it may run."""


class Agent(Event, tag="agent"):
    """A type of subagent is on offer."""

    name: str


class Compaction(Event, tag="compaction"):
    outcome: str | None = None  # once it is over


class Skills(Event, tag="skills"):
    """The model is about to be told of these skills. The answer is the text to tell it."""

    text: str


class Submitted(Event, tag="submitted"):
    """Claude Code has dealt with our prompt: a turn has started, unless a hook dropped it."""

    drop: str | None = None


# The driver makes these itself.


class Spent(Struct):
    """Claude Code's own figures for a conversation, which it writes as it exits."""

    cost: float
    api_ms: int
    models: dict[str, Json]


class Launched(Struct):
    """What is known of a process from its start."""

    session_id: str
    mode: str = "default"
    may_bypass: bool = False
    can_submit: bool = True  # prompts of our own, once it is running
    hooks: dict[str, list[Json]] = {}  # the user's, for --include-hook-events
    deferred: Json | None = None  # a tool call that a hook deferred in an earlier run
    spent: Spent | None = None  # by the conversation that it resumes


class Exited(Struct):
    """What the transcript says once the process has gone."""

    spent: Spent | None = None
    usage: Json | None = None  # of the latest turn, if that was broken off
    max_output: dict[str, int] = {}


class Entered(Event):
    """A prompt that was sent to steer a turn has joined it, or begun the next."""

    message: Json


class Documents(Event):
    """The prompt that is coming has PDFs, which are in these files."""

    paths: list[str]


class ModeChanged(Event):
    mode: str


class Described(Event):
    """What `system/init` needs."""

    fields: Json


class Managed(Event):
    """No `Hook` will come: managed policy keeps them from plugins."""

    session: Json  # what their inputs would have told us


class Displays(Event):
    """There is a MessageDisplay hook, and its events will come."""


class CommandRan(Event):
    """A slash command returned. If it asks the model, a turn starts before Claude Code is idle."""

    text: str
    idle: bool
    cost: float | None
    window: int | None = None


class TaskStopped(Event):
    """We stopped a background task for the caller."""

    task: str


class LimitOver(Event):
    """The time of an `AwaitReset` has come."""


class Decided(Event):
    """The reply to a `PermissionQuery` or to a question for a person, or why there is none."""

    reply: Any = None
    error: str | None = None


# Orders


class Answer(Struct):
    id: int
    value: Any


class Abort(Struct):
    turn: str


class Note(Struct):
    """Add text to the conversation, for the model to read with the next prompt."""

    text: str


class NeedPerson(Struct):
    """Only a person can answer the dialog that is open: this one, or None once it has closed."""

    waiting_for: str | None


class Continue(Struct):
    """Submit a prompt of our own, whose turn is part of the open one."""

    text: str


class AwaitReset(Struct):
    """The open turn has met a usage limit. Report `LimitOver` at this time."""

    at: int


class Defer(Struct):
    """Record that a call is deferred, and end the turn while its check waits."""

    call: str
    turn: str
    check: int


class PermissionQuery(Struct):
    """Ask the permission prompt tool, and report back with `Decided`."""

    id: int
    request: Json


Order = Answer | Abort | Note | NeedPerson | Continue | AwaitReset | Defer | PermissionQuery
Outcome = Json | Order  # a dict is one of print mode's messages
