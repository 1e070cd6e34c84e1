"""One call: print mode's input messages in, its output messages out.

A plain call is a conversation of one user message. With `--input-format stream-json` there may
be many, each with a turn of its own, and control requests in both directions at any time.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from claude_tmux.caller import Caller
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Prompt
from claude_tmux.claude.relay import CallError
from claude_tmux.codec import Json
from claude_tmux.errors import (
    ClaudeTmuxError,
    ControlError,
    InputError,
    ProcessError,
    RunTimeoutError,
    StartupError,
    UsageError,
)
from claude_tmux.options import Options, no_prompt
from claude_tmux.rules.events import now
from claude_tmux.session.control import Control
from claude_tmux.session.exchange import Exchange
from claude_tmux.session.session import Session
from claude_tmux.waiting import Background, Changes, first

# A message of our own. It ends the call as the end of input would, but the caller still answers.
END_OF_PROMPTS: Json = {"type": "end_of_prompts"}
_HOST_ONLY: Json = {"sdk_host_only": True}


async def call(
    session: Session,
    options: Options,
    incoming: AsyncIterator[Json],
    caller: Caller,
    *,
    only: bool = True,
) -> None:
    """Serve a call until its prompts end and its work is done. `only` means no call will follow.

    The session is left for its owner to close, which may emit the last result. If the run broke
    down, the caller gets an `is_error` result, marked `fatal`, and then the error is raised.
    """
    session.serve(options, caller)
    timer = None
    if timeout := float(options.get("--timeout", "0")):
        timer = asyncio.get_running_loop().call_later(timeout, time_out, session, timeout)
    try:
        await session.guard(Conversation(session, only).run(incoming))
    except BaseException as error:
        session.fail(error)
        if isinstance(error, ClaudeTmuxError) and not isinstance(error, UsageError | StartupError):
            await session.break_off(error)
        raise
    finally:
        if timer:
            timer.cancel()


async def call_cold(options: Options, incoming: AsyncIterator[Json], caller: Caller) -> None:
    """Serve a call with a Claude Code of its own."""
    session = Session(Launch(options))
    try:
        await call(session, options, incoming, caller)
    finally:
        await session.close()


def user_message(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def time_out(session: Session, timeout: float) -> None:
    if activity := session.activity():
        doing = f", while running {activity}"
    else:
        doing = f". The screen showed:{session.process.screen()}"
    message = f"timed out after {timeout:g} s in conversation {session.session_id}{doing}"
    session.fail(RunTimeoutError(message))


class Conversation:
    def __init__(self, session: Session, only: bool) -> None:
        self._session = session
        self._only = only
        self._control = Control(session)
        self._exchange = Exchange(session.caller.emit, session.fail)
        self._jobs: asyncio.Queue[Callable[[], Awaitable[object]] | None] = asyncio.Queue()
        self._received = self._begun = self._done = 0  # prompts
        self._no_more_prompts = False
        self._bad_input: UsageError | None = None
        self._state = "idle"
        self._changes = Changes()
        self._tasks = Background(session.fail)

    @property
    def _pending(self) -> int:
        return self._received - self._done

    async def run(self, incoming: AsyncIterator[Json]) -> None:
        session = self._session
        if session.options.streams_input:
            session.request = self._ask  # and `initialize` must come before we open
        else:
            self._tasks.start(session.open())
        self._tasks.start(self._read(incoming))
        try:
            while job := await self._jobs.get():
                await job()
                if self._jobs.empty() and "--watch" not in session.options:
                    await self._control.park()
            if not self._bad_input:
                await session.settle()
            if answers := list(self._exchange.answering.values()):
                await asyncio.wait(answers)
        finally:
            await self._tasks.cancel()
            await self._exchange.close()
        if self._bad_input:
            raise self._bad_input

    async def _read(self, incoming: AsyncIterator[Json]) -> None:
        try:
            async for message in incoming:
                self._route(message)
        except UsageError as error:
            self._bad_input = error  # raised once the turns before it are done
        self._end_prompts()
        self._exchange.hung_up()

    def _route(self, message: Json) -> None:
        match message:
            case {"type": "user", "message": {"content": _}}:
                self._received += 1
                self._report("running")
                self._jobs.put_nowait(partial(self._prompt, message))
            case {"type": "control_request", "request_id": str(key), "request": dict(request)}:
                prompt = self._done + 1 if self._pending else None
                answer = self._exchange.answer(key, partial(self._serve, request, prompt))
                if not prompt:  # what it changes holds for the prompts that follow it
                    self._jobs.put_nowait(partial(asyncio.wait, [answer]))
            case {"type": "end_of_prompts"}:
                self._end_prompts()
            case {"type": "keep_alive"}:
                pass
            case _ if not self._exchange.take(message):
                raise InputError(
                    "Error: Expected a user message, a control request or a control response, "
                    f"got {str(message)[:200]}"
                )

    # Prompts

    async def _prompt(self, message: Json) -> None:
        session = self._session
        try:
            content = message["message"]["content"]
            await self._control.catch_up()
            await session.open()
            for text in (own := session.own_prompts()):
                session.ends_with_run = False
                await session.send(Prompt(text))
            if content == "" and not session.options.streams_input and not session.has_preface:
                if own:
                    return
                raise no_prompt(session.options)
            prompt = Prompt("") if content == "" and session.has_preface else Prompt.of(content)
            prompt = prompt._replace(verbatim=bool(message.get("client_composed")))
            self._begun = self._done + 1
            self._changes.notify()
            self._note_the_end()
            if "--replay-user-messages" in session.options:
                replay = {"parent_tool_use_id": None, **message, "isReplay": True}
                session.caller.emit(session.rules.stamp(replay))
            await session.send(prompt)
        except UsageError as error:
            if not session.options.streams_input or error is session.failure:
                raise
            session.caller.emit(session.rules.fail(str(error), now()))
        self._done += 1
        self._changes.notify()
        self._tasks.start(self._report_idle())

    def _end_prompts(self) -> None:
        self._no_more_prompts = True
        self._note_the_end()
        self._jobs.put_nowait(None)

    def _note_the_end(self) -> None:
        """Exact figures come only with the exit. Text has no figures, and need not wait."""
        options = self._session.options
        last = self._only and self._no_more_prompts and self._pending <= 1 and not self._bad_input
        self._session.ends_with_run = last and options.format != "text" and "--keep" not in options

    async def _report_idle(self) -> None:
        await self._session.settle()
        if not self._pending:
            self._report("idle")

    def _report(self, state: str) -> None:
        """The official SDKs ask for this, and keep our input open until we are idle."""
        session, changed = self._session, state != self._state
        self._state, env = state, session.options.env
        shown = env.get("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS") in ("1", "true")
        asked = shown or env.get("CLAUDE_CODE_SDK_READS_SESSION_STATE") in ("1", "true")
        if changed and asked and session.options.streams_input:
            frame = {"type": "system", "subtype": "session_state_changed", "state": state}
            session.caller.emit(session.rules.stamp(frame | ({} if shown else _HOST_ONLY)))

    # Control requests

    async def _ask(self, request: Json) -> Json:
        answer = await self._exchange.ask(request)
        if request["subtype"] == "can_use_tool":
            self._control.remember(answer)
        return answer

    async def _serve(self, request: Json, prompt: int | None) -> Json:
        """`prompt` is the number of the one that was running, or next, when the request came."""
        try:
            match request.get("subtype"):
                case "interrupt":
                    await self._interrupt(prompt)
                case "end_session":
                    self._end_session()
                case _:
                    return await self._control.serve(request, mid_turn=prompt is not None)
        except (ControlError, CallError) as error:
            refusal = f"{request.get('subtype')}: {error}"
            if request.get("subtype") == "initialize" and not self._session.prompted:
                # The TypeScript SDK would send its prompt anyway, to run without its hooks.
                self._session.fail(UsageError(refusal))
            raise ControlError(refusal) from None
        return {}

    async def _interrupt(self, prompt: int | None) -> None:
        with contextlib.suppress(CallError):  # the turn has ended by itself
            if prompt is None:
                await self._session.interrupt(prompt_is_coming=False)
                return
            await self._changes.until(lambda: max(self._begun, self._done) >= prompt)
            if self._done < prompt:
                over = self._changes.until(lambda: self._done >= prompt)
                await first(self._session.interrupt(prompt_is_coming=True), over)

    def _end_session(self) -> None:
        if self._pending or self._control.restarting or not self._session.rules.settled:
            self._session.fail(ProcessError("the caller ended the session while it was busy"))
        self._end_prompts()
