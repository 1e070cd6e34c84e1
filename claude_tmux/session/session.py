"""A session joins a Claude Code process, the rules and a caller."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from claude_tmux.caller import Caller
from claude_tmux.claude import fallback, history, settings, transcript
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Prompt
from claude_tmux.claude.relay_link import RelayLink, WrongMode
from claude_tmux.codec import Json
from claude_tmux.errors import ClaudeTmuxError, ControlError, ProcessError
from claude_tmux.options import Options
from claude_tmux.rules import events as ev
from claude_tmux.rules import guard, hooks
from claude_tmux.rules.run import Rules
from claude_tmux.runs.folder import sweep
from claude_tmux.session import consult, figures
from claude_tmux.session.process import NoRelay, Process
from claude_tmux.session.start_up import StartUp
from claude_tmux.waiting import Background, Changes, first

T = TypeVar("T")

_STUCK = 5  # seconds that a dialog may stay open with nobody to answer it
_NO_PLUGINS = "this Claude Code, or its policy"
_DECLINED_KEY = (
    "ANTHROPIC_API_KEY is set, but Claude Code was once told not to use it: "
    'run `claude`, and turn on "Use custom API key" in /config'
)


async def _nobody(request: Json) -> Json:
    raise ControlError("nobody can answer it without --input-format stream-json")


class Session:
    """One conversation, in one process at a time. It owns its `Launch` from the start.

    Nothing here gives up by itself. Whatever goes wrong, a dead Claude Code or a timeout, goes
    to `fail`, and whoever waits under `guard` gets the error. Only `close` is left after that.
    """

    def __init__(self, launch: Launch) -> None:
        self.options = launch.options
        self.caller = Caller()
        self.request: consult.Request = _nobody
        self.ends_with_run = False  # if so, the last result waits for Claude Code's own figures
        self.prompted = False  # in this call
        self.began_in = ""  # the first permission mode, once it is confirmed
        self.failure: BaseException | None = None
        self._changes = Changes()
        self._tasks = Background(self.fail)
        self._consultations = Background(self.fail)
        self._opening: asyncio.Task[None] | None = None
        self._stuck: asyncio.TimerHandle | None = None
        self._waiting_for: str | None = None
        self._start_up = StartUp(self.options, self.caller)
        self._last_result: Json | None = None
        self._announced: Process | None = None
        self._closed = False
        self._offset = self._warned = 0
        self._adopt(launch)
        sweep(launch.folder.root)

    @property
    def session_id(self) -> str:
        return str(self.rules.session["session_id"])

    @property
    def transcript(self) -> str | None:
        """The conversation's file, once there is one."""
        return history.transcript_path(self.options, self.session_id)

    @property
    def relay_link(self) -> RelayLink:
        assert isinstance(self.process.link, RelayLink)
        return self.process.link

    @property
    def link_name(self) -> str:
        if why := self.process.launch.why_no_relay:
            return f"transcript, since plugins cannot load under {why}"
        return "relay, under an organisation's guard" if self.rules.guarded else "relay"

    def serve(self, options: Options, caller: Caller) -> None:
        """Begin a call. Its options may differ from the launch's only in `flags.CALL` flags."""
        self.options, self.caller, self.request = options, caller, _nobody
        self.prompted = self.ends_with_run = False
        self._start_up.options, self._start_up.caller = options, caller
        self._announced, self._warned = None, 0
        self.rules.begin_call(options)

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self._changes.notify()

    async def guard(self, work: Awaitable[T]) -> T:
        """Wait for `work`, unless the session fails first."""
        return await first(work, self._failed())

    async def open(self) -> None:
        """Wait until Claude Code can take a prompt."""
        self._opening = self._opening or self._tasks.start(self._open())
        await asyncio.shield(self._opening)

    async def park(self) -> None:
        """Do all that can be done before the next prompt is known. It holds back all else."""
        await self.open()
        if self.rules.may_park and not self.process.launch.why_no_relay:
            await self._describe()
            await self.relay_link.park()

    async def send(self, prompt: Prompt) -> None:
        """Run a prompt, up to its result."""
        await self.open()
        await self._changes.until(lambda: self.rules.turn is None)
        await self._describe()
        if isinstance(link := self.process.link, RelayLink) and link.preface:
            prompt = prompt._replace(text=f"{link.preface}\n\n{prompt.text}".removesuffix("\n\n"))
            link.preface = ""
        self.process.prepare(prompt)
        self._offset = figures.size_of(self.transcript)
        self.prompted = True
        self._announce()
        self.rules.handed_over(ev.now())
        turn = self.rules.turn
        asyncio.get_running_loop().call_soon(self._post, prompt)
        await self.process.deliver(prompt, self._start_up)
        self.caller.trace("Claude Code has the prompt")
        self._warn()
        await self._changes.until(lambda: self.rules.turn is not turn)

    def own_prompts(self) -> list[str]:
        """Those that come before the caller's, once the session is open. Each is given once."""
        prompts, self.rules.own_prompts = self.rules.own_prompts, []
        return prompts

    @property
    def has_preface(self) -> bool:
        return isinstance(link := self.process.link, RelayLink) and bool(link.preface)

    async def break_off(self, error: ClaudeTmuxError) -> None:
        """End Claude Code, and give the caller a last result with all that the turn has spent."""
        turn = self.rules.turn
        await self.close()
        result = self.rules.fail(str(error), ev.now()) | {"fatal": True}
        if turn and (path := self.transcript):
            result["usage"] = figures.usage_since(path, self._offset, turn.began)
        self.caller.emit(figures.made_exact(result, self.rules.ledger, self.transcript))

    async def settle(self) -> None:
        """Wait for background work, and for the turns that it starts."""
        rules = self.rules
        await self._changes.until(lambda: rules.settled or (rules.halted and not rules.turn))

    async def interrupt(self, prompt_is_coming: bool) -> None:
        """Stop the turn that is under way, or that is about to be."""
        results = self.rules.results
        await self._changes.until(
            lambda: not prompt_is_coming or self.rules.turn or self.rules.results != results
        )
        turn = self.rules.turn
        await self._changes.until(lambda: not turn or turn.id or self.rules.turn is not turn)
        if turn and self.rules.turn is turn:
            await self.relay_link.relay.call("turn.abort", turn.id)

    async def stop_task(self, task: str) -> None:
        call = {"tool": "TaskStop", "task_id": task}
        outcome = await self.relay_link.relay.call("tool.call", call)
        if outcome.get("isError") or outcome.get("deny"):
            raise ControlError(outcome.get("deny") or outcome.get("text"))
        self._apply(ev.TaskStopped(task))

    async def reconfigure(self, options: Options) -> None:
        """Go on under other options. Unless it is early enough, that takes a new process."""
        if options.flags == self.options.flags and self._opening is None:
            self.options = options
            self.rules = self._new_rules(self.process.launch)
            return
        if self.prompted and "--no-session-persistence" in options:
            raise ControlError("it takes a restart, and this conversation is not being saved")
        if self._opening:
            await self.open()
        await self._replace(options)
        self._opening = None
        await self.open()

    def activity(self) -> str | None:
        """The tool that is running, in a few words."""
        for call in self.rules.calls.values():
            detail = next((v for v in call["input"].values() if isinstance(v, str)), "")
            return f"{call['name']}({' '.join(detail[:200].split())[:60]})"
        return "background tasks" if self.rules.tasks.outstanding and not self.rules.turn else None

    async def close(self) -> None:
        """End Claude Code, or under --keep leave it to a person."""
        if self._closed:
            return
        self._closed = True
        try:
            await self._tasks.cancel()
            await self._consultations.cancel()
            if "--keep" in self.options and self.prompted and not self.failure:
                await self.guard(self.process.release())
                return
        except BaseException:
            await self.process.stop()
            raise
        finally:
            if self._stuck:
                self._stuck.cancel()
        await self.process.stop()
        self.caller.trace("Claude Code has exited")
        if result := self._last_result:
            self._last_result = None
            self.caller.emit(figures.made_exact(result, self.rules.ledger, self.transcript))

    # Starting

    def _adopt(self, launch: Launch) -> None:
        try:
            self.rules = self._new_rules(launch)
        except BaseException:
            launch.close()
            raise
        self.process: Process = Process(
            launch, self._receive, self.fail, lambda asked: self.request(asked)
        )
        if launch.resumed:
            figures.restore(
                self.rules.ledger, history.transcript_path(self.options, launch.resumed)
            )

    def _new_rules(self, launch: Launch) -> Rules:
        user_hooks: hooks.Matchers = {}
        if "--include-hook-events" in self.options:
            for source in settings.by_source(self.options, "hooks").values():
                for name, matchers in source.items():
                    user_hooks.setdefault(name, []).extend(matchers)
        path = launch.resumed and history.transcript_path(self.options, launch.resumed)
        deferred = transcript.deferred_call(path) if path else None
        if deferred and launch.why_no_relay:
            raise fallback.refusal("resuming a deferred tool call", launch.why_no_relay)
        rules = Rules(self.options, launch.session_id, user_hooks, deferred)
        rules.session["may_bypass"] = launch.may_bypass
        rules.can_continue = not launch.why_no_relay
        return rules

    async def _open(self) -> None:
        try:
            await self.process.boot(self.rules.plan, self._start_up)
        except NoRelay:
            self.caller.trace("our plugin did not load: starting again, to follow the transcript")
            await self._replace(self.options, _NO_PLUGINS)
        except WrongMode as mode:
            self.caller.trace(f"the settings ask for {mode} mode: starting again")
            await self._replace(self.options, mode=str(mode))
            await self.process.boot(self.rules.plan, self._start_up)
        self.began_in = self.began_in or self.process.launch.mode
        if self.rules.guarded:
            guard.check_options(self.options)
        self.caller.trace(f"ready, on the {self.link_name}")

    async def _replace(
        self, options: Options, why_no_relay: str | None = None, mode: str | None = None
    ) -> None:
        await self.process.stop()
        same: dict[str, list[str] | None] = {"--session-id": [self.session_id]}
        if self.transcript:
            same = dict.fromkeys(("--continue", "--session-id", "--fork-session"))
            same["--resume"] = [self.session_id]
        if mode:
            same["--permission-mode"] = [mode]
        self.options = options
        self._adopt(Launch(options.changed(same), why_no_relay))

    async def _describe(self) -> None:
        if self.options.shows_messages and not self.process.launch.why_no_relay:
            self.rules.feed(ev.Described(await self.relay_link.take_inventory()))

    def _warn(self) -> None:
        self.process.log.read()
        for warning in self.process.log.warnings[self._warned :]:
            self.caller.notice(warning[0].upper() + warning[1:].partition(" · ")[0])
            self._warned += 1

    def _announce(self) -> None:
        if "--watch" in self.options and self.process.tmux and self._announced is not self.process:
            self._announced = self.process
            self.caller.notice(f"watch this run: {self.process.tmux.attach_command}")

    # Running

    async def _failed(self) -> T:
        await self._changes.until(lambda: self.failure)
        assert self.failure
        raise self.failure

    def _receive(self, event: ev.Event) -> None:
        if isinstance(event, ev.Ending):
            self.rules.ledger.cost = event.cost
        elif isinstance(event, ev.Hook) and (matchers := hooks.matching(self.options.hooks, event)):
            self._consultations.start(self._call_back(event, matchers))
        else:
            self._apply(event)

    def _apply(self, event: ev.Event) -> None:
        if self.failure:
            return
        for outcome in self.rules.feed(event):
            match outcome:
                case ev.Answer():
                    self.relay_link.relay.answer(outcome.id, outcome.value)
                case ev.Abort():
                    # It is refused if the turn has ended by itself, which is as good.
                    self.relay_link.relay.call("turn.abort", outcome.turn).cancel()
                case ev.Note():
                    self.relay_link.relay.call("session.append", "user", outcome.text).cancel()
                case ev.Continue():
                    self._tasks.start(self._continue(outcome.text))
                case ev.Defer():
                    self._tasks.start(self._defer(outcome))
                case ev.Consult():
                    self._consultations.start(self._consult(outcome))
                case {"type": "result"}:
                    self._conclude(outcome)
                case _:
                    self.caller.emit(outcome)
        if (waiting_for := self.rules.needs_a_person_for) != self._waiting_for:
            self._wait_for_a_person(waiting_for)
        self._changes.notify()

    async def _continue(self, text: str) -> None:
        if dropped := await self.relay_link.relay.call("prompt.submit", text):
            raise ProcessError(f"the response was cut off, and we may not go on: {dropped}")

    async def _defer(self, order: ev.Defer) -> None:
        relay = self.relay_link.relay
        await relay.call("session.append", "system", f"{transcript.DEFERRED} {order.call}")
        await relay.call("turn.abort", order.turn)
        relay.answer(order.check, {"decision": "deny", "reason": transcript.DEFERRED})

    async def _call_back(self, hook: ev.Hook, matchers: list[Json]) -> None:
        self._apply(await consult.callbacks(hook, matchers, self.rules.session, self.request))

    async def _consult(self, order: ev.Consult) -> None:
        tool, relay = self.options.prompt_tool, self.relay_link.relay
        self._apply(await consult.permission(order, tool, relay, self.request))

    def _conclude(self, result: Json) -> None:
        self.caller.trace("the turn is over")
        is_refused = result["is_error"] and str(result.get("result")).startswith("Not logged in")
        if is_refused and self.options.variable("ANTHROPIC_API_KEY"):
            self.caller.notice(_DECLINED_KEY)
        if self.ends_with_run and (self.rules.settled or self.rules.halted):
            self._last_result = result
        else:
            self.caller.emit(result)
        if self.rules.halted:
            self._tasks.start(self._consultations.cancel())
        asyncio.get_running_loop().call_soon(self._post)

    def _wait_for_a_person(self, what: str | None) -> None:
        self._waiting_for, process = what, self.process
        if self._stuck:
            self._stuck.cancel()
        if "--ask" in self.options and process.tmux:
            process.tmux.share_keyboard(bool(what))
            self._post()
            if what:
                self.caller.notice(f"waiting for you ({what}): {process.tmux.attach_command}")
        elif what == "sandbox request":
            process.terminal.press("escape")  # which refuses it, as print mode does
        elif what:
            self._stuck = asyncio.get_running_loop().call_later(_STUCK, self._give_up, what)

    def _give_up(self, what: str) -> None:
        shown = self.process.screen()
        self.fail(ProcessError(f"Claude Code is waiting for a person ({what}). It shows:{shown}"))

    def _post(self, prompt: Prompt | None = None) -> None:
        state = "waiting" if self._waiting_for else "idle" if self.rules.settled else "running"
        start = {"prompt": prompt.text[:200]} if prompt else {}
        self.process.post(state=state, session_id=self.session_id, **start)
