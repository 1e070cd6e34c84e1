"""A run joins the rules, the driver of the moment and the client of the moment."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from claude_tmux.claude import capabilities
from claude_tmux.claude.driver import Driver, Restart, start
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.start_up import Owner
from claude_tmux.codec import Json
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError, ProcessError, UsageError
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.control import ControlChannel
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.protocol.question import gist
from claude_tmux.rules import events as ev, hooks, rows
from claude_tmux.rules.machine import Rules
from claude_tmux.rules.usage import Usage
from claude_tmux.runner import callbacks
from claude_tmux.runner.grants import Grants
from claude_tmux.waiting import Background, Changes, first

T = TypeVar("T")
StartDriver = Callable[[Owner, Launch | Config], Awaitable[Driver]]

_IN_THE_PLAN = {"hooks", "skills", "asks_when_unchecked"}
_LONGEST_SLEEP = 60  # seconds: a machine that is suspended stops the timers, but not the clock
_DECLINED_KEY = (
    "ANTHROPIC_API_KEY is set, but Claude Code was once told not to use it: "
    'run `claude`, and turn on "Use custom API key" in /config'
)


class Run:
    """Nothing here gives up by itself. Whatever goes wrong, a dead Claude Code or a timeout, goes
    to `fail`, and whoever waits in `unless_failed` gets the error. Only `close` is left then.
    """

    driver: Driver
    rules: Rules

    def __init__(self, config: Config, start_driver: StartDriver = start) -> None:
        self.usage = Usage()
        self.changes = Changes()
        self.consents: set[str] = set()
        self.failure: BaseException | None = None
        self.first_mode = ""  # of permissions, once Claude Code has confirmed it
        self.inbox: Callable[[Json], None] | None = None  # takes one more prompt for this call
        self.is_taken = False  # over, by a person
        self.is_kept = False
        self.is_shown = False  # in tmux, now or earlier
        self._start_driver = start_driver
        self._tasks = Background(self.fail)
        self._queries = Background(self.fail)
        self._opening: asyncio.Task[None] | None = None
        self._closed = self._person_quit = False
        self._would_ask = config.ask  # if nobody had taken over
        self._withheld: Json | None = None  # the latest result, while a person has taken over
        self._last_result: Json | None = None
        self.serve(config, Client())

    def serve(self, config: Config, client: Client) -> None:
        """Begin a call. Its config differs from the launch's only in what is `PerCall`."""
        self.config, self.client = config, client
        self.channel: ControlChannel | None = None  # to a client that can answer
        self.prompted = False  # in this call
        self.grants = Grants()
        self.is_ending = False  # with this prompt, whose result may wait for Claude Code's figures
        self.usage.begin_call()
        if hasattr(self, "rules"):
            self.rules.config = config

    async def start(self, launch: Launch | Config | None = None) -> Run:
        """Start Claude Code, or adopt one that is booting. From here on, `close` is needed."""
        self.driver = await self._start_driver(self, launch or self.config)
        self._is_used = False  # with no relay, a Claude Code takes only one prompt
        try:
            self.rules = Rules(self.config, self.driver.launched, self.usage)
        except BaseException:
            await self.driver.stop()
            raise
        return self

    @property
    def session_id(self) -> str:
        return str(self.rules.session["session_id"])

    @property
    def state(self) -> str:
        rules = self.rules
        if rules.permissions.questions or rules.waiting_for:
            return "waiting"
        if rules.resets_at or self.is_taken:
            return "limited" if rules.resets_at else "taken"
        if self.is_kept:
            return "running" if rules.turn or rules.has_prompt else "kept"
        return "running" if not rules.settled else "idle" if self.prompted else "starting"

    def fail(self, error: BaseException) -> None:
        if self._person_quit and isinstance(error, ProcessError):
            return
        self.failure = self.failure or error
        self.changes.notify()

    async def unless_failed(self, work: Awaitable[T]) -> T:
        async def failed() -> T:
            await self.changes.until(lambda: self.failure)
            assert self.failure
            raise self.failure

        return await first(work, failed())

    async def open(self) -> None:
        """Wait until Claude Code can take a prompt."""
        self._opening = self._opening or self._tasks.start(self._open())
        await asyncio.shield(self._opening)

    async def park(self) -> None:
        await self.open()
        if self.rules.settled and not self.rules.has_crons:
            await self._describe()
            if not self.is_shown:  # a watcher would see the placeholder, under a spinner
                await self.driver.park()

    async def send(self, prompt: Prompt, message: Json) -> None:
        """Run the prompt in a message, up to its result."""
        await self.open()
        await self.changes.until(
            lambda: not (self.rules.turn or self.rules.has_prompt or self.is_taken)
        )
        if self._is_used and not self.driver.launched.can_submit:
            await self.changes.until(lambda: self.rules.done)
            await self._restart(self.config)
            self._opening = None
            await self.open()
        self._is_used = True
        await self._describe()
        if preface := self.driver.preface:
            self.driver.preface = ""
            prompt = prompt._replace(text="\n\n".join(filter(None, (preface, prompt.text))))
        self.prompted, is_busy = True, not self.rules.settled
        self.rules.handed_over(ev.now(), message, prompt.text)
        self.changes.notify()
        await self._deliver(prompt, is_busy)
        self.client.trace("Claude Code has the prompt")
        await self.changes.until(lambda: not self.rules.has_prompt)

    def steer(self, message: Json) -> None:
        """Add a prompt to the running turn, for its next request."""

        async def enter() -> None:
            await self.driver.queries.steer(Prompt.of(message).text)
            self.receive(ev.Entered(message, at=ev.now()))

        self.rules.steering += 1
        self._tasks.start(enter())

    async def interrupt(self) -> None:
        """Stop the turn that is under way, or that is about to be."""
        rules = self.rules
        needs_id = self.driver.launched.can_submit  # or else the process is ended
        await self.changes.until(
            lambda: (rules.turn.id or not needs_id) if rules.turn else not rules.has_prompt
        )
        if rules.resets_at:  # Claude Code's own turn is over
            self._apply(ev.TurnEnd("aborted", cost=self.usage.cost, at=ev.now()))
        elif turn := rules.turn:
            self.driver.obey(ev.Abort(turn.id or ""))
            await self.changes.until(lambda: rules.turn is not turn)

    def answer(self, words: Sequence[str], question: str = "") -> None:
        """Answer the question with this id, or else the oldest."""
        for number, each in self.rules.permissions.questions.items():
            if question in ("", each.id):
                return self._apply(ev.Decided(each.reply(words), id=number))
        if question:
            raise UsageError(f"question {question} is no longer open: see --list")
        if what := self.rules.waiting_for:
            raise UsageError(f"what it waits for ({what}) is answered on its screen: use --attach")
        raise UsageError("the run is not waiting for an answer")

    async def take_over(self) -> None:
        """Let a person give prompts and answers. The client's result waits for `hand_back`."""
        await self.driver.attend(True)
        self.is_taken = self.rules.permissions.granted = True
        self._would_ask = self.config.ask
        self._ask_a_person(not self.config.prompt_tool)

    async def hand_back(self) -> None:
        await self.driver.attend(False)
        self._hand_back()

    async def keep(self) -> None:
        """Leave Claude Code to a person for good. The call's limits end, and we only look on."""
        await self.unless_failed(self.driver.release())
        lifted = replace(self.config, max_turns=0, max_budget_usd=0, wait_on_limit=False)
        lifted = replace(lifted, ask=True, hooks={}, permission_prompt_tool_name="")
        self.config = self.rules.config = lifted
        self.is_kept = True

    async def reconfigure(self, config: Config) -> None:
        """Go on under another config. Unless only the plan changes, early, that takes a restart."""
        changed = {
            name
            for name in vars(config) | vars(self.config)
            if getattr(config, name) != getattr(self.config, name)
        }
        is_early = not self._opening and changed <= _IN_THE_PLAN
        if self._opening:
            await self.open()
        self.config = self.rules.config = config
        if not is_early:
            await self._restart(config)
            self._opening = None

    def activity(self) -> str | None:
        """The tool that is running, in a few words."""
        for call in self.rules.calls.values():
            return gist(call["name"], call["input"])
        return "background tasks" if self.rules.tasks.outstanding and not self.rules.turn else None

    async def close(self, breakdown: BaseException | None = None) -> None:
        """End Claude Code.

        With a `breakdown`, the client gets a last result that names it, marked `fatal`.
        """
        if self._closed:
            return
        self._closed, had_turn = True, bool(self.rules.turn)
        try:
            await self._tasks.cancel()
            await self._queries.cancel()
        finally:
            await self.driver.stop()
            self.client.trace("Claude Code has exited")
        for message in self.rules.held.give_up():
            self._emit(message)
        if breakdown:
            self._emit(self.rules.fail(str(breakdown), ev.now()) | {"fatal": True}, is_last=True)
        if result := self._last_result:
            self.client.emit(self.rules.made_exact(result, await self.driver.exited(had_turn)))

    # What the driver calls

    def receive(self, event: ev.Event) -> None:
        if isinstance(event, ev.Ending) and self.is_taken and event.reason == "prompt_input_exit":
            self._person_quit = self.rules.done and not self.config.streams_input
            self._hand_back()
        if (
            isinstance(event, ev.Hook)
            and event.id
            and (matchers := hooks.matching(self.config.hooks, event))
        ):
            self._ask(callbacks.hooks(event, matchers, self.rules.session, self.request))
        else:
            self._apply(event)

    async def request(self, request: Json) -> Json:
        """Send the client a control request."""
        if self.channel is None:
            raise ControlError("nobody can answer it without --input-format stream-json")
        if call := request.get("tool_use_id"):  # it must have heard of the call first
            await self.changes.until(lambda: call not in self.rules.held.calls)
        answer = await self.channel.ask(request)
        if request["subtype"] == "can_use_tool":
            self.grants.remember(answer)
        return answer

    # Inside

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        await self.driver.deliver(prompt, is_busy)

    def _ask_a_person(self, asks: bool) -> None:
        self.config = self.rules.config = replace(self.config, ask=asks)
        self.driver.obey(ev.NeedPerson(self.rules.waiting_for))
        self.changes.notify()

    def _hand_back(self) -> None:
        result, self._withheld, self.is_taken = self._withheld, None, False
        self._ask_a_person(self._would_ask)
        while self.rules.permissions.questions and not self.config.ask:
            self.answer(["deny"])
        if result and not self.rules.turn:
            self._conclude(result)

    async def _await_reset(self, at: int) -> None:
        self.client.notice(f"usage limit reached: waiting until {rows.local_time(at)}")
        while (left := at - ev.now()) > 0:
            await asyncio.sleep(min(left / 1000, _LONGEST_SLEEP))
        self._apply(ev.LimitOver(at=ev.now()))

    async def _open(self) -> None:
        config = self.config
        while True:
            try:
                await self.driver.open(self.rules.plan)
                break
            except Restart as restart:
                self.client.trace(f"{restart}: starting again")
                config = replace(config, **restart.fields)  # type: ignore[arg-type]
                await self._restart(config)
        capabilities.check(self.config, self.driver.lacks)
        self.first_mode = self.first_mode or self.driver.launched.mode
        self.client.trace(f"ready, on the {self.driver.kind}")

    async def _restart(self, config: Config) -> None:
        await self.driver.stop()
        same, stored_as = self.session_id, self.rules.stored_as
        if self.prompted:
            config = replace(config, resume_session_at="", resume_drops_turn="")
        if await self.driver.is_saved():
            config = replace(config, continue_conversation=False, fork_session=False)
            await self.start(replace(config, resume=same, session_id=""))
        else:
            await self.start(replace(config, session_id=same))
        self.rules.stored_as = stored_as

    async def _describe(self) -> None:
        if self.config.shows_messages:
            self._apply(ev.Described(await self.driver.describe()))

    def _apply(self, event: ev.Event) -> None:
        if self.failure and not isinstance(event, ev.Ending):
            return
        for outcome in self.rules.feed(event):
            match outcome:
                case ev.PermissionQuery():
                    tool, queries = self.config.prompt_tool, self.driver.queries
                    self._ask(callbacks.permission(outcome, tool, queries, self.request))
                case dict() if outcome["type"] == "result":
                    self._conclude(outcome)
                case dict():
                    self._emit(outcome)
                case ev.AwaitReset():
                    self._tasks.start(self._await_reset(outcome.at))
                case _:
                    self.driver.obey(outcome)
        self.changes.notify()

    def _ask(self, question: Awaitable[ev.Event]) -> None:
        async def apply_the_answer() -> None:
            self._apply(await question)

        self._queries.start(apply_the_answer())

    def _conclude(self, result: Json) -> None:
        if self.is_taken:
            self._withheld = result
            return
        self.client.trace("the turn is over")
        is_refused = result["is_error"] and str(result.get("result")).startswith("Not logged in")
        if is_refused and self.config.variable("ANTHROPIC_API_KEY"):
            self.client.notice(_DECLINED_KEY)
        self.driver.status.session_id = self.session_id
        self._emit(result, is_last=self.is_ending and self.rules.done)
        if self.rules.halted:
            self._tasks.start(self._queries.cancel())

    def _emit(self, message: Json, is_last: bool = False) -> None:
        goes_on = message["type"] in ("result", "assistant") or message.get("subtype") == "init"
        if self._last_result and goes_on:
            self.client.emit(self._last_result)
            self._last_result = None
        if is_last:
            self._last_result = message
        else:
            self.client.emit(message)
