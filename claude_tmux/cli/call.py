"""One call of the command, on a console: our own, or that of a client of the daemon."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

from claude_tmux.caller import Caller
from claude_tmux.cli import stdio
from claude_tmux.cli.formats import Format
from claude_tmux.codec import Json, decode
from claude_tmux.errors import ClaudeTmuxError, InputError
from claude_tmux.options import Options
from claude_tmux.server import LONGEST_LINE
from claude_tmux.session import Session, call
from claude_tmux.session.conversation import user_message

_STATUS_AFTER = 2  # seconds
_ERASE_LINE = b"\r\x1b[K"


class Console(ABC):
    """The caller's streams. Writing never blocks."""

    began: float  # when the command was started, by `time.time`
    has_person: bool  # see `stdio.has_person`

    @abstractmethod
    async def prompt(self) -> str:
        """The prompt of a plain call: see `prompt.read`."""

    @abstractmethod
    async def read(self) -> bytes:
        """The next piece of streaming input, or nothing at its end."""

    @abstractmethod
    def out(self, data: bytes) -> None: ...

    @abstractmethod
    def err(self, data: bytes) -> None: ...

    @abstractmethod
    async def confirm(self, question: str) -> bool | None:
        """See `stdio.confirm`."""


async def run_call(
    session: Session,
    options: Options,
    console: Console,
    close: Callable[[], Awaitable[None]] | None = None,
    observe: Callable[[Json], None] | None = None,
) -> int:
    """Serve a call, and return its exit code. Without `close`, the session may serve another."""
    printer = Printer(options, console, observe)
    incoming = _messages(console) if options.streams_input else _one_prompt(console)
    status = asyncio.ensure_future(printer.show_status(session))
    try:
        try:
            await call(session, options, incoming, printer, only=close is not None)
        finally:
            status.cancel()
            if close:
                await close()
    except ClaudeTmuxError as error:
        return printer.end(error)
    return printer.end()


class Printer(Caller):
    def __init__(
        self, options: Options, console: Console, observe: Callable[[Json], None] | None = None
    ) -> None:
        self._observe = observe
        self._options = options
        self._console = console
        self._format = Format(options)
        self._status_shown = self._asking = False

    def emit(self, message: Json) -> None:
        self._out(self._format.take(message))
        if self._observe:
            self._observe(message)

    def notice(self, text: str) -> None:
        self._err(stdio.line(text))

    def trace(self, text: str) -> None:
        if "--trace" in self._options:
            self._err(stdio.trace_line(text, self._console.began))

    async def confirm(self, question: str) -> bool | None:
        if not self._console.has_person:
            return None
        self._erase_status()
        self._asking = True
        try:
            return await self._console.confirm(question)
        finally:
            self._asking = False

    async def show_status(self, session: Session) -> None:
        """Keep one line on a terminal's stderr, so that a long run does not look dead."""
        if not self._console.has_person or self._options.streams_input:
            return
        await asyncio.sleep(_STATUS_AFTER)
        while True:
            if session.prompted and not self._asking:
                minutes, seconds = divmod(int(time.time() - self._console.began), 60)
                doing = "".join(filter(str.isprintable, session.activity() or "working"))
                # Wrapping is off while we write, so that it stays one line in any window.
                text = f"\x1b[?7l\x1b[2m{minutes}:{seconds:02} {doing}\x1b[22m\x1b[?7h"
                self._console.err(_ERASE_LINE + text.encode())
                self._status_shown = True
            await asyncio.sleep(1)

    def end(self, error: ClaudeTmuxError | None = None) -> int:
        self._erase_status()
        self._out(self._format.end())
        if error:
            self._err(stdio.explain(error))
            return error.exit_code
        result = self._format.result or {}
        if self._options.format == "text" and result.get("subtype") == "error_during_execution":
            self.notice(result["errors"][0])
        if result.get("subtype") == "success":  # warnings, which print mode shows in every format
            for warning in result.get("errors", []):
                self._err(stdio.line(warning, prefix=False))
        return 1 if result.get("is_error") else 0

    def _out(self, data: bytes) -> None:
        if data:
            self._erase_status()
            self._console.out(data)

    def _err(self, data: bytes) -> None:
        self._erase_status()
        self._console.err(data)

    def _erase_status(self) -> None:
        if self._status_shown:
            self._status_shown = False
            self._console.err(_ERASE_LINE)


async def _one_prompt(console: Console) -> AsyncIterator[Json]:
    yield user_message(await console.prompt())


async def _messages(console: Console) -> AsyncIterator[Json]:
    number = 0
    async for line in _lines(console):
        number += 1
        if line := line.removeprefix(b"\xef\xbb\xbf").strip():
            try:
                yield decode(line)
            except msgspec.DecodeError as error:
                raise InputError(f"Error parsing streaming input line {number}: {error}") from None


async def _lines(console: Console) -> AsyncIterator[bytes]:
    unfinished = bytearray()
    while piece := await console.read():
        *ends, rest = piece.split(b"\n")
        for end in ends:
            yield bytes(unfinished) + end
            unfinished.clear()
        unfinished += rest
        if len(unfinished) > LONGEST_LINE:
            raise InputError(f"Error: a line of streaming input exceeds {LONGEST_LINE >> 20} MiB")
    yield bytes(unfinished)
