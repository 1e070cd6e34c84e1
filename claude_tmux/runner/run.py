"""A run joins the rules, the driver of the moment and the client of the moment."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from claude_tmux.claude import capabilities
from claude_tmux.claude.driver import Driver, Restart, start
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.start_up import Owner
from claude_tmux.codec import Json
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.control import ControlChannel
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.rules import events as ev, hooks
from claude_tmux.rules.machine import Rules
from claude_tmux.rules.usage import Usage
from claude_tmux.runner import callbacks
from claude_tmux.runner.grants import Grants
from claude_tmux.waiting import Background, Changes, first

T = TypeVar("T")
StartDriver = Callable[[Owner, Launch | Config], Awaitable[Driver]]

_IN_THE_PLAN = {"hooks", "skills", "asks_when_unchecked"}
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
        self._start_driver = start_driver
        self._tasks = Background(self.fail)
        self._queries = Background(self.fail)
        self._opening: asyncio.Task[None] | None = None
        self._closed = False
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
        try:
            self.rules = Rules(self.config, self.driver.launched, self.usage)
        except BaseException:
            await self.driver.stop()
            raise
        return self

    @property
    def session_id(self) -> str:
        return str(self.rules.session["session_id"])

    def fail(self, error: BaseException) -> None:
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
            await self.driver.park()

    async def send(self, prompt: Prompt, message: Json) -> None:
        """Run the prompt in a message, up to its result."""
        await self.open()
        await self.changes.until(lambda: not (self.rules.turn or self.rules.has_prompt))
        await self._describe()
        if preface := self.driver.preface:
            self.driver.preface = ""
            prompt = prompt._replace(text="\n\n".join(filter(None, (preface, prompt.text))))
        self.prompted, is_busy = True, not self.rules.settled
        self.rules.handed_over(ev.now(), message, prompt.text)
        self.changes.notify()
        asyncio.get_running_loop().call_soon(self._post, prompt)
        await self.driver.deliver(prompt, is_busy)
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
        await self.changes.until(lambda: rules.turn.id if rules.turn else not rules.has_prompt)
        if (turn := rules.turn) and turn.id:
            self.driver.obey(ev.Abort(turn.id))
            await self.changes.until(lambda: rules.turn is not turn)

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
            detail = next((v for v in call["input"].values() if isinstance(v, str)), "")
            return f"{call['name']}({' '.join(detail[:200].split())[:60]})"
        return "background tasks" if self.rules.tasks.outstanding and not self.rules.turn else None

    async def close(self, breakdown: BaseException | None = None) -> None:
        """End Claude Code, or under --keep leave it to a person.

        With a `breakdown`, the client gets a last result that names it, marked `fatal`.
        """
        if self._closed:
            return
        self._closed, is_kept, had_turn = True, False, bool(self.rules.turn)
        try:
            await self._tasks.cancel()
            await self._queries.cancel()
            if self.config.keep and self.prompted and not self.failure:
                await self.unless_failed(self.driver.release())
                is_kept = True
        finally:
            if not is_kept:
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
        if isinstance(event, ev.Hook) and (matchers := hooks.matching(self.config.hooks, event)):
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

    async def _open(self) -> None:
        while True:
            try:
                await self.driver.open(self.rules.plan)
                break
            except Restart as restart:
                self.client.trace(f"{restart}: starting again")
                await self._restart(replace(self.config, **restart.fields))  # type: ignore[arg-type]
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
                case _:
                    self.driver.obey(outcome)
                    if isinstance(outcome, ev.NeedPerson):
                        self._post()
        self.changes.notify()

    def _ask(self, question: Awaitable[ev.Event]) -> None:
        async def apply_the_answer() -> None:
            self._apply(await question)

        self._queries.start(apply_the_answer())

    def _conclude(self, result: Json) -> None:
        self.client.trace("the turn is over")
        is_refused = result["is_error"] and str(result.get("result")).startswith("Not logged in")
        if is_refused and self.config.variable("ANTHROPIC_API_KEY"):
            self.client.notice(_DECLINED_KEY)
        self.driver.status.session_id = self.session_id
        self._emit(result, is_last=self.is_ending and self.rules.done)
        if self.rules.halted:
            self._tasks.start(self._queries.cancel())
        asyncio.get_running_loop().call_soon(self._post)

    def _emit(self, message: Json, is_last: bool = False) -> None:
        goes_on = message["type"] in ("result", "assistant") or message.get("subtype") == "init"
        if self._last_result and goes_on:
            self.client.emit(self._last_result)
            self._last_result = None
        if is_last:
            self._last_result = message
        else:
            self.client.emit(message)

    def _post(self, prompt: Prompt | None = None) -> None:
        state = "waiting" if self.rules.waiting_for else "idle" if self.rules.settled else "running"
        self.driver.post(state=state, **{"prompt": prompt.text[:200]} if prompt else {})
