"""One call: print mode's input messages in, its output messages out.

A plain call has one user message. With streaming input there may be many, and control requests in
both directions at any time. A prompt that comes while a tool runs steers that turn; any other gets
a turn of its own.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from functools import partial

from claude_tmux.argv import no_prompt
from claude_tmux.codec import Json
from claude_tmux.errors import (
    ControlError,
    InputError,
    ProcessError,
    StartupError,
    UsageError,
)
from claude_tmux.protocol.control import ControlChannel
from claude_tmux.protocol.prompt import Prompt, user_message
from claude_tmux.rules.events import now
from claude_tmux.runner.requests import Requests
from claude_tmux.runner.run import Run
from claude_tmux.waiting import Background, first

_CEILING = "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"


async def call(run: Run, incoming: AsyncIterator[Json], *, is_only: bool) -> None:
    """Serve the run's client until its prompts end and their work is done.

    If no other call will follow, the last result waits until the run's owner closes it. If the run
    breaks down, it is closed here, the client gets a result that says so, and the error is raised.
    """
    try:
        await run.unless_failed(_Call(run, is_only).serve(incoming))
    except BaseException as error:
        run.fail(error)
        if isinstance(error, Exception) and not isinstance(error, UsageError | StartupError):
            await run.close(error)
        raise


class _Call:
    def __init__(self, run: Run, is_only: bool) -> None:
        self._run = run
        self._is_only = is_only
        self._requests = Requests(run)
        self._channel = ControlChannel(run.client.emit, run.fail)
        # Prompts, and the answers to requests: what one changes holds for the prompts after it.
        self._inbox: deque[Json | asyncio.Task[None]] = deque()
        self._received = self._done = 0  # prompts
        self._sent = 0  # the number of the latest one that the run was given
        self._no_more_prompts = False
        self._bad_input: UsageError | None = None
        self._state = "idle"
        self._tasks = Background(run.fail)

    async def serve(self, incoming: AsyncIterator[Json]) -> None:
        run, inbox = self._run, self._inbox
        if run.config.streams_input:
            run.channel = self._channel  # and `initialize` must come before we open
        else:
            self._tasks.start(run.open())
        self._tasks.start(self._read(incoming))
        self._tasks.start(self._steer())
        run.inbox = self._add
        try:
            while not self._no_more_prompts or inbox:
                await self._work()
                if not self._bad_input:
                    await self._settle()
        finally:
            run.inbox = None
            await self._tasks.cancel()
            await self._requests.close()
            await self._channel.close()
        if self._bad_input:
            raise self._bad_input

    async def _work(self) -> None:
        run, inbox = self._run, self._inbox
        while inbox or not self._no_more_prompts:
            await run.changes.until(lambda: inbox or self._no_more_prompts)
            if inbox:
                job = inbox.popleft()
                await (self._prompt(job) if isinstance(job, dict) else asyncio.wait([job]))
            if not (inbox or self._no_more_prompts):
                await self._requests.park()

    def _add(self, message: Json) -> None:
        """Take a prompt from somebody other than the client."""
        self._route(message)
        self._note_the_end()
        self._run.changes.notify()

    async def _read(self, incoming: AsyncIterator[Json]) -> None:
        try:
            async for message in incoming:
                self._route(message)
                self._run.changes.notify()
        except UsageError as error:
            self._bad_input = error  # raised once the turns before it are done
        self._end_prompts()
        self._channel.hung_up()

    def _route(self, message: Json) -> None:
        match message:
            case {"type": "user", "message": {"content": _}}:
                self._received += 1
                self._report("running")
                self._inbox.append(message)
            case {"type": "control_request", "request_id": str(key), "request": dict(request)}:
                prompt = self._done + 1 if self._received > self._done else None
                serve = partial(self._answer, request, prompt)
                if request.get("subtype") == "interrupt":  # what waits now, and not what comes next
                    waiting = self._waiting(bool(request.get("cancel_queued")), after=prompt)
                    serve = partial(self._interrupt, prompt, waiting)
                answer = self._channel.answer(key, serve)
                answer.add_done_callback(lambda _: self._run.changes.notify())
                self._inbox.append(answer)
            case {"type": "end_of_prompts"}:
                self._end_prompts()
            case {"type": "keep_alive"}:
                pass
            case _ if not self._channel.take(message):
                raise InputError(
                    "Error: Expected a user message, a control request or a control response, "
                    f"got {str(message)[:200]}"
                )

    # Prompts

    async def _prompt(self, message: Json) -> None:
        run = self._run
        try:
            await self._requests.catch_up()
            await run.open()
            is_given = message["message"]["content"] != "" or run.config.streams_input
            if own := [user_message(text) for text in run.rules.own_prompts]:
                run.rules.own_prompts.clear()
                self._inbox.extendleft(reversed(own + [message] * is_given))
                self._received += len(own) - (not is_given)
                return
            if is_given:
                await self._send(Prompt.of(message), message)
            elif run.driver.preface:
                await self._send(Prompt(""), message)
            else:
                raise no_prompt(run.config)
        except UsageError as error:
            if not run.config.streams_input or error is run.failure:
                raise
            run.client.emit(run.rules.fail(str(error), now(), message))
        self._done = self._sent = max(self._sent, self._done + 1)
        run.changes.notify()
        self._tasks.start(self._report_idle())

    async def _send(self, prompt: Prompt, message: Json) -> None:
        self._take()
        await self._run.send(prompt, message)

    def _take(self) -> None:
        self._sent += 1
        self._note_the_end()

    async def _steer(self) -> None:
        run, inbox = self._run, self._inbox

        def may_steer() -> bool:
            if not (run.rules.can_steer and run.rules.has_prompt) or self._requests.deferred:
                return False
            while inbox and isinstance(inbox[0], asyncio.Task) and inbox[0].done():
                inbox.popleft()
            return bool(inbox and _plain(inbox[0]))

        while True:
            await run.changes.until(may_steer)
            message = inbox.popleft()
            assert isinstance(message, dict)
            self._take()
            run.steer(message)

    def _end_prompts(self) -> None:
        self._no_more_prompts = True
        self._note_the_end()
        self._run.changes.notify()

    def _note_the_end(self) -> None:
        """Exact figures come only with the exit. Text has no figures, and need not wait."""
        config = self._run.config
        is_last = self._no_more_prompts and self._sent == self._received and not self._bad_input
        has_figures = config.output_format != "text" and not config.keep
        self._run.is_ending = self._is_only and is_last and has_figures

    async def _settle(self) -> None:
        """Wait for background work. As in print mode, agents get only so long after a turn."""
        run, rules, until = self._run, self._run.rules, self._run.changes.until
        ceiling = run.config.number(_CEILING, 600_000) / 1000

        def is_waiting() -> bool:
            is_busy = rules.turn or run.is_taken
            return bool(ceiling) and not (is_over() or is_busy) and rules.tasks.only_agents

        def is_over() -> bool:
            return bool(self._inbox) or (rules.done and not run.is_taken)

        while not is_over():
            await until(lambda: is_over() or is_waiting())
            await first(until(lambda: not is_waiting()), asyncio.sleep(ceiling))
            if is_waiting():
                run.client.notice(
                    f"stopping agents that still run {ceiling:g} s later: see {_CEILING}"
                )
                return

    async def _report_idle(self) -> None:
        await self._run.changes.until(lambda: self._run.rules.done)
        if self._received == self._done:
            self._report("idle")

    def _report(self, state: str) -> None:
        """The official SDKs ask for this, and keep our input open until we are idle."""
        run, changed, self._state = self._run, state != self._state, state
        shown = run.config.is_on("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS")
        asked = shown or run.config.is_on("CLAUDE_CODE_SDK_READS_SESSION_STATE")
        if changed and asked and run.config.streams_input:
            frame = {"type": "system", "subtype": "session_state_changed", "state": state}
            run.client.emit(run.rules.stamp(frame | ({} if shown else {"sdk_host_only": True})))

    # Control requests

    async def _answer(self, request: Json, prompt: int | None) -> Json:
        """`prompt` is the number of the one that was running, or next, when the request came."""
        run, subtype = self._run, request.get("subtype")
        try:
            if subtype == "end_session":
                if prompt or self._requests.is_restarting or not run.rules.settled:
                    run.fail(ProcessError("the caller ended the session while it was busy"))
                self._end_prompts()
            else:
                return await self._requests.serve(request, mid_turn=prompt is not None)
        except ControlError as error:
            if subtype == "initialize" and not run.prompted:
                # The TypeScript SDK would send its prompt anyway, to run without its hooks.
                run.fail(UsageError(f"{subtype}: {error}"))
            raise ControlError(f"{subtype}: {error}") from None
        return {}

    def _waiting(self, drop: bool, after: int | None) -> Json:
        """The prompts behind the one that an interrupt stops."""
        prompts = [job for job in self._inbox if isinstance(job, dict)]
        prompts = prompts[max(0, len(prompts) - (self._received - (after or 0))) :] if after else []
        uuids = [prompt["uuid"] for prompt in prompts if "uuid" in prompt]
        if not drop:
            return {"still_queued": uuids}
        for prompt in prompts:
            self._inbox.remove(prompt)
        self._received -= len(prompts)
        return {"still_queued": [], "cancelled": uuids}

    async def _interrupt(self, prompt: int | None, answer: Json) -> Json:
        run = self._run
        if prompt is None:
            await run.interrupt()
            return answer
        await run.changes.until(
            lambda: self._done >= prompt or (self._sent >= prompt and run.rules.has_prompt)
        )
        if self._done < prompt:
            await first(run.interrupt(), run.changes.until(lambda: self._done >= prompt))
        return answer


def _plain(message: object) -> bool:
    try:
        return isinstance(message, dict) and Prompt.of(message).is_plain
    except UsageError:
        return False  # its own turn reports that
