"""The host's end of one call. Every event reaches its user through here, as a frame."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import msgspec

from claude_tmux.codec import Json, decode
from claude_tmux.config import Config
from claude_tmux.errors import (
    ClaudeTmuxError,
    InputError,
    ProcessError,
    QuietStop,
    RunTimeoutError,
    SignalError,
)
from claude_tmux.host import wire
from claude_tmux.host.lease import Lease
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.formats import Format
from claude_tmux.protocol.prompt import user_message
from claude_tmux.protocol.readable import one_line
from claude_tmux.rules.rows import local_time
from claude_tmux.runner.run import Run
from claude_tmux.server import LONGEST_LINE
from claude_tmux.waiting import Background

Lend = Callable[[Config, Client], AbstractAsyncContextManager[Lease]]

_STATUS_AFTER = 2  # seconds


class Connection(Client):
    def __init__(
        self, request: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        fields, self._renders, self._has_person = request
        self.config = Config(**fields)
        self._format = Format(self.config)
        self._reader, self._writer = reader, writer
        self._input = asyncio.StreamReader(LONGEST_LINE)
        self._replies: asyncio.Queue[bool | None] = asyncio.Queue()
        self._prompt: asyncio.Future[str] = asyncio.Future()
        self._work: asyncio.Task[None] | None = None
        self._lease: Lease | None = None
        self._stopped: ClaudeTmuxError | None = None
        self._is_detached = False

    async def serve(self, lend: Lend) -> None:
        tasks, error = Background(lambda _: None), None
        self._work = asyncio.ensure_future(self._call(lend))  # first, so that it begins at all
        for chore in (self._listen, self._time_out, self._show_status):
            tasks.start(chore())
        try:
            await self._work
        except asyncio.CancelledError:
            if not (error := self._stopped):
                raise
        except Exception as failure:
            error = wire.as_ours(failure)
        finally:
            await tasks.cancel()
        self._end(error)

    async def linger(self) -> None:
        """Wait for the client to hang up. Closing on unread input could lose it our last words."""
        while await self._reader.read(65536):
            pass

    def stop(self, error: ClaudeTmuxError) -> None:
        if self._lease:
            run = self._lease.run
            is_normal = self.config.streams_input and run.rules.settled
            run.fail(QuietStop(error) if is_normal and isinstance(error, SignalError) else error)
        elif self._work and not self._stopped:
            self._stopped = error
            self._work.cancel()

    def emit(self, message: Json) -> None:
        if self.config.detach:
            return
        if not self._renders:
            self._format.result = message if message["type"] == "result" else self._format.result
            self._send("message", message)
        elif data := self._format.take(message):
            self._send("out", data)

    def notice(self, text: str) -> None:
        self._send("notice", text)

    def trace(self, text: str) -> None:
        if self.config.trace:
            self.notice(wire.trace_line(text, self.config))

    def detach(self, run_id: str, name: str) -> None:
        self._send("detached", (run_id, name))
        self._is_detached, self._has_person = True, False

    async def confirm(self, question: str) -> bool | None:
        if not self._has_person:
            return None
        self._send("confirm", question)
        return await self._replies.get()

    async def _call(self, lend: Lend) -> None:
        async with lend(self.config, self) as lease:
            self._lease = lease
            try:
                await lease.run.call(self.config, self, self._messages(), lease.is_only)
            finally:
                self._lease = self._work = None  # the run may be the next client's soon

    def _end(self, error: ClaudeTmuxError | None) -> None:
        if self._renders and not self.config.detach:
            for kind, value in wire.ending(self.config, self._format, error):
                self._send(kind, value)
        elif error and not (self._format.result or {}).get("fatal"):
            for message in wire.last_words(self.config, error):
                self.emit(message)
        code = wire.exit_code(error, self._format.result)
        self._send("exit", (code, error and wire.pack_error(error)))

    async def _listen(self) -> None:
        try:
            while True:
                match await wire.read(self._reader):
                    case _ if self._is_detached:
                        return
                    case ("stop", error):
                        self.stop(wire.unpack_error(error))
                    case ("prompt", text):
                        self._prompt.set_result(text)
                    case ("answer", reply):
                        self._replies.put_nowait(reply)
                    case (_, piece):
                        self._input.feed_data(piece) if piece else self._input.feed_eof()
        except (EOFError, OSError):
            if not self._is_detached:
                self.stop(ProcessError("the caller went away"))

    async def _time_out(self) -> None:
        """This is the call's one deadline."""
        if not self.config.timeout:
            return
        await asyncio.sleep(self.config.deadline - time.time())
        where = ", waiting for its turn"
        if run := self._lease and self._lease.run:
            doing = _doing(run)
            where = f" in conversation {run.session_id}"
            where += f", while {doing}" if doing else f". The screen showed:{run.driver.screen()}"
        self.stop(RunTimeoutError(f"timed out after {self.config.timeout:g} s{where}"))

    async def _show_status(self) -> None:
        """So that a long run does not look dead."""
        while self._has_person and not self.config.streams_input:
            await asyncio.sleep(1)
            age = int(time.time() - self.config.began)
            if age >= _STATUS_AFTER and self._lease and (run := self._lease.run).prompted:
                self._send("status", f"{age // 60}:{age % 60:02} {_doing(run) or 'working'}")

    async def _messages(self) -> AsyncIterator[Json]:
        if self._renders and not self.config.streams_input:
            yield user_message(await asyncio.shield(self._prompt))
            return
        for number in itertools.count(1):
            try:
                if not (line := await self._input.readline()):
                    return
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield decode(line)
            except msgspec.DecodeError as error:
                raise InputError(f"Error parsing streaming input line {number}: {error}") from None
            except ValueError:
                raise InputError(
                    f"Error: a line of input exceeds {LONGEST_LINE >> 20} MiB"
                ) from None

    def _send(self, kind: str, value: object) -> None:
        if not (self._is_detached or self._writer.is_closing()):
            self._writer.write(wire.frame(kind, value))


def _doing(run: Run) -> str | None:
    rules = run.rules
    if question := next(iter(rules.permissions.questions.values()), None):
        return one_line(f"waiting for an answer ({question.text})")
    if rules.waiting_for and run.config.ask:
        return f"waiting for an answer ({rules.waiting_for})"
    if rules.resets_at:
        return f"waiting for the usage limit to reset at {local_time(rules.resets_at)}"
    if run.is_taken:
        return "a person has taken over"
    return (tool := run.activity()) and one_line(f"running {tool}")
