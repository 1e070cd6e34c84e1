"""The daemon's end of one call. To the command it is a console, and to the library a caller."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import AsyncIterator
from typing import Any

from claude_tmux.caller import Caller
from claude_tmux.cli.call import Console, Printer, run_call
from claude_tmux.codec import Json, decode, encode
from claude_tmux.errors import ClaudeTmuxError, ProcessError, RunTimeoutError
from claude_tmux.session import call
from claude_tmux.session.conversation import time_out
from claude_tmux.warm import wire
from claude_tmux.warm.loan import Loan
from claude_tmux.warm.pool import Pool


class Guest(Console, Caller):
    def __init__(
        self, request: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.options = wire.unpack_options(request["options"])
        self.began = request["began"]
        self.has_person = request.get("has_person", False)
        self._is_library = request.get("is_library", False)
        self._reader, self._writer = reader, writer
        self._inbox: dict[str, asyncio.Queue[Any]] = {
            kind: asyncio.Queue() for kind in ("prompt", "input", "answer")
        }
        self._work: asyncio.Task[object] | None = None
        self._loan: Loan | None = None
        self._stopped: ClaudeTmuxError | None = None

    async def visit(self, pool: Pool) -> None:
        listening = asyncio.ensure_future(self._listen())
        self._work = asyncio.ensure_future(self._call(pool))
        try:
            self._send("exit", await self._work)
        except asyncio.CancelledError:
            if not self._stopped:
                raise
            self._send("failed", wire.pack_error(self._stopped))
        except ClaudeTmuxError as error:
            self._send("failed", wire.pack_error(error))
        except Exception:
            fault = ClaudeTmuxError(f"the warm daemon has a bug:\n{traceback.format_exc()}")
            self._send("failed", wire.pack_error(fault))
        finally:
            listening.cancel()
            await asyncio.wait([listening])

    def stop(self, error: ClaudeTmuxError) -> None:
        if self._loan:
            self._loan.session.fail(error)
        elif self._work and not self._stopped:
            self._stopped = error
            self._work.cancel()

    async def _call(self, pool: Pool) -> object:
        options = self.options
        trace = self.trace if self._is_library else Printer(options, self).trace
        timer = None
        if timeout := float(options.get("--timeout", "0")):
            timer = asyncio.get_running_loop().call_later(timeout, self._time_out, timeout)
        try:
            async with pool.lend(options, trace) as loan:
                session, self._loan = loan.session, loan
                if not self._is_library:
                    return await run_call(session, options, self, observe=loan.observe)
                try:
                    await call(session, options, self._messages(), self, only=False)
                except ClaudeTmuxError as failure:
                    return wire.pack_error(failure)
                return None
        finally:
            self._loan = self._work = None  # the session may be the next caller's by now
            if timer:
                timer.cancel()

    def _time_out(self, timeout: float) -> None:
        """The session has a timer too, but ours includes the wait for it."""
        if self._loan:
            time_out(self._loan.session, timeout)
        else:
            self.stop(RunTimeoutError(f"timed out after {timeout:g} s, waiting for its turn"))

    async def _listen(self) -> None:
        try:
            while True:
                kind, value = await wire.read(self._reader)
                if kind == "stop":
                    self.stop(wire.unpack_error(value))
                else:
                    self._inbox[kind].put_nowait(value)
        except (EOFError, OSError):
            self.stop(ProcessError("the caller went away"))

    async def _messages(self) -> AsyncIterator[Json]:
        while message := await self.read():
            yield decode(message)

    def _send(self, kind: str, value: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(wire.frame(kind, value))

    async def prompt(self) -> str:
        return str(await self._inbox["prompt"].get())

    async def read(self) -> bytes:
        piece = await self._inbox["input"].get()
        if not isinstance(piece, bytes):
            raise wire.unpack_error(piece)
        return piece

    async def confirm(self, question: str) -> bool | None:
        self._send("confirm", question)
        answer: bool | None = await self._inbox["answer"].get()
        return answer

    def out(self, data: bytes) -> None:
        self._send("out", data)

    def err(self, data: bytes) -> None:
        self._send("err", data)

    def emit(self, message: Json) -> None:
        if self._loan:
            self._loan.observe(message)
        self._send("emit", encode(message))

    def notice(self, text: str) -> None:
        self._send("notice", text)

    def trace(self, text: str) -> None:
        self._send("trace", text)
