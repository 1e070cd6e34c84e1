"""One call: print mode's input messages in, its output messages out.

A plain call is a conversation of one user message. With `--input-format stream-json` there may
be many, with control requests in both directions between them.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from claude_tmux.caller import Caller
from claude_tmux.claude.link import Prompt
from claude_tmux.codec import Json
from claude_tmux.errors import (
    ClaudeTmuxError,
    ControlError,
    InputError,
    RunTimeoutError,
    StartupError,
    UsageError,
)
from claude_tmux.options import Options
from claude_tmux.rules.events import now
from claude_tmux.session.control import Control
from claude_tmux.session.session import Session
from claude_tmux.waiting import Background

Job = Callable[[], Awaitable[None]]


async def call(
    session: Session,
    options: Options,
    incoming: AsyncIterator[Json],
    caller: Caller,
    *,
    only: bool = True,
) -> None:
    """Serve a call until `incoming` ends and its work is done. `only` means no call will follow.

    The session is left for its owner to close, which may emit the last result. If the run broke
    down, the caller gets an `is_error` result and then the error is raised.
    """
    session.serve(options, caller)
    timer = None
    if timeout := float(options.get("--timeout", "0")):
        timer = asyncio.get_running_loop().call_later(timeout, _time_out, session, timeout)
    try:
        await session.guard(Conversation(session, only).run(incoming))
    except BaseException as error:
        session.fail(error)
        if isinstance(error, ClaudeTmuxError) and not isinstance(error, UsageError | StartupError):
            caller.emit(session.rules.fail(str(error), now()))
        raise
    finally:
        if timer:
            timer.cancel()


def user_message(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def _time_out(session: Session, timeout: float) -> None:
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
        self._jobs: asyncio.Queue[Job | None] = asyncio.Queue()  # done one by one, in order
        self._prompts = 0  # queued or running
        self._input_ended = False
        self._bad_input: UsageError | None = None
        self._replies: dict[str, asyncio.Future[Json]] = {}
        self._numbers = itertools.count(1)
        self._tasks = Background(session.fail)

    async def run(self, incoming: AsyncIterator[Json]) -> None:
        session = self._session
        if session.options.streams_input:
            session.request = self._request  # and `initialize` must come before we open
        else:
            self._tasks.start(session.open())
        self._tasks.start(self._read(incoming))
        try:
            while job := await self._jobs.get():
                await job()
                if (
                    self._jobs.empty()
                    and not self._input_ended
                    and "--watch" not in session.options
                ):
                    await session.park()
            if not self._bad_input:
                await session.settle()
        finally:
            await self._tasks.cancel()
        if self._bad_input:
            raise self._bad_input

    async def _read(self, incoming: AsyncIterator[Json]) -> None:
        try:
            async for message in incoming:
                self._route(message)
        except UsageError as error:
            self._bad_input = error  # raised once the turns before it are done
        self._input_ended = True
        self._note_the_end()
        self._jobs.put_nowait(None)
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(ControlError("the caller's input ended before it answered"))

    def _route(self, message: Json) -> None:
        match message:
            case {"type": "user", "message": {"content": _}}:
                self._prompts += 1
                self._jobs.put_nowait(partial(self._prompt, message))
            case {"type": "control_request", "request_id": str(key), "request": dict(request)}:
                job = partial(self._respond, key, request, mid_turn=self._prompts > 0)
                if self._control.must_queue(request) and not self._prompts:
                    self._jobs.put_nowait(job)
                else:
                    self._tasks.start(job())
            case {"type": "control_response", "response": {"request_id": str(key)} as response}:
                if (reply := self._replies.get(key)) and not reply.done():
                    if response.get("subtype") == "error":
                        reply.set_exception(ControlError(str(response.get("error"))))
                    else:
                        reply.set_result(response.get("response") or {})
            case {"type": "keep_alive" | "control_cancel_request"}:
                pass
            case _:
                raise InputError(
                    "Error: Expected a user message, a control request or a control response, "
                    f"got {str(message)[:200]}"
                )

    def _note_the_end(self) -> None:
        """Exact figures come only with the exit. Text has no figures, and need not wait."""
        options = self._session.options
        last = self._only and self._input_ended and self._prompts <= 1 and not self._bad_input
        self._session.ends_with_run = last and options.format != "text" and "--keep" not in options

    async def _prompt(self, message: Json) -> None:
        session = self._session
        try:
            prompt = Prompt.of(message["message"]["content"])
            await self._control.catch_up()
            self._note_the_end()
            if "--replay-user-messages" in session.options:
                replay = {"parent_tool_use_id": None, **message, "isReplay": True}
                session.caller.emit(session.rules.stamp(replay))
            await session.send(prompt)
        except UsageError as error:
            if not session.options.streams_input or error is session.failure:
                raise
            session.caller.emit(session.rules.fail(str(error), now()))
        finally:
            self._prompts -= 1

    async def _respond(self, key: str, request: Json, mid_turn: bool) -> None:
        try:
            response = {
                "subtype": "success",
                "response": await self._control.serve(request, mid_turn),
            }
        except ControlError as error:
            response = {"subtype": "error", "error": f"{request.get('subtype')}: {error}"}
        self._session.caller.emit(
            {"type": "control_response", "response": {**response, "request_id": key}}
        )

    async def _request(self, request: Json) -> Json:
        if self._input_ended:
            raise ControlError("the caller's input has ended, so it cannot answer")
        key, emit = f"claude-tmux-{next(self._numbers)}", self._session.caller.emit
        reply: asyncio.Future[Json] = asyncio.Future()
        self._replies[key] = reply
        emit({"type": "control_request", "request_id": key, "request": request})
        try:
            return await reply
        except asyncio.CancelledError:
            emit({"type": "control_cancel_request", "request_id": key})
            raise
        finally:
            del self._replies[key]
