"""The control protocol's requests and responses. A run and the library each hold one end."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from claude_tmux.codec import Json
from claude_tmux.errors import ControlError, HungUpError
from claude_tmux.waiting import Background, OnFault

_GONE = "the input has ended, so nobody can answer"


class ControlChannel:
    """One end of the control protocol, in which either end asks and the other answers."""

    def __init__(self, send: Callable[[Json], None], on_fault: OnFault) -> None:
        self._answering: dict[str, asyncio.Task[None]] = {}
        self._send = send
        self._tasks = Background(on_fault)
        self._replies: dict[str, asyncio.Future[Json]] = {}
        self._numbers = itertools.count(1)
        self._gone = False

    async def ask(self, request: Json) -> Json:
        if self._gone:
            raise HungUpError(_GONE)
        key = f"claude-tmux-{next(self._numbers)}"
        reply = self._replies[key] = asyncio.get_running_loop().create_future()
        try:
            self._send({"type": "control_request", "request_id": key, "request": request})
            response: Json = await reply
        except asyncio.CancelledError:
            self._send({"type": "control_cancel_request", "request_id": key})
            raise
        finally:
            del self._replies[key]
        if response.get("subtype") == "error":
            raise ControlError(str(response.get("error")))
        return answer if isinstance(answer := response.get("response"), dict) else {}

    def answer(self, key: str, serve: Callable[[], Awaitable[Json]]) -> asyncio.Task[None]:
        """Send what `serve` returns, or its `ControlError`. Any other error gets no answer."""

        async def respond() -> None:
            response: Json
            try:
                response = {"subtype": "success", "response": await serve()}
            except ControlError as error:
                response = {"subtype": "error", "error": str(error)}
            self._send({"type": "control_response", "response": {**response, "request_id": key}})

        task = self._answering[key] = self._tasks.start(respond())
        task.add_done_callback(lambda _: self._answering.pop(key, None))
        return task

    def take(self, message: Json) -> bool:
        """Take the message, if it is a response or a cancellation."""
        match message:
            case {"type": "control_response", "response": {"request_id": str(key)} as response}:
                if (reply := self._replies.get(key)) and not reply.done():
                    reply.set_result(response)
            case {"type": "control_cancel_request", "request_id": str(key)}:
                if task := self._answering.get(key):
                    task.cancel()
            case _:
                return False
        return True

    def hung_up(self) -> None:
        """No more responses will come."""
        self._gone = True
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(HungUpError(_GONE))

    async def close(self) -> None:
        await self._tasks.cancel()
