"""Our end of the relay's wire: a small HTTP server. plugin/hooks/relay.js has the protocol."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import h11
import msgspec

from claude_tmux.codec import Json, decode, encode
from claude_tmux.errors import ControlError, ProcessError
from claude_tmux.rules import events as ev
from claude_tmux.server import Server
from claude_tmux.sockets import Listener, peer_pid
from claude_tmux.waiting import OnFault, first

PIECE = 3 * 1024 * 1024  # a response may hold 4 MiB
# fmt: off
Call = Literal[
    "prompt.fill", "prompt.read", "prompt.submit", "command.list", "command.run", "tool.list",
    "tool.call", "mcp.connect", "mcp.call", "turn.abort", "session.append", "session.cwd",
    "session.id", "session.info", "session.model", "session.usage", "settings.read", "release",
    "session.handles", "session.rewind", "tools.hold", "tools.judged", "agent.register",
    "attend", "session.resume", "variables",
]
# fmt: on
_NESTED = ("origin", "message")
HOLD = 240  # seconds before we tell a waiting fetch to ask again; it would give up at 600


class Hello(ev.Event, tag="hello"):
    """The relay has loaded, and asks for the plan."""

    version: str
    transcript: str = msgspec.field(default="", name="transcriptPath")
    modes: Json = {}  # the `defaultMode` in each source of settings, as Claude Code has loaded them
    hooks: list[str] = []  # the events that those settings have hooks for
    agent_type: str = msgspec.field(default="", name="agentType")  # that the session runs as


class Ready(ev.Event, tag="ready"):
    """The relay has set its plan up."""


class Plugin(ev.Event, tag="plugin"):
    """One of the user's plugins is loading."""

    name: str
    root: str = ""
    source: str = ""
    version: str | None = None
    servers: list[str] = []
    hooks: list[str] = []  # their events


class Preface(ev.Event, tag="preface"):
    """Claude Code would have run this command, its agent's `initialPrompt`."""

    text: str


class McpServer(ev.Event, tag="server"):
    """An MCP server is starting."""

    name: str


class Parked(ev.Event, tag="parked"):
    """The placeholder was submitted, and the relay asks for the text to put in its place."""

    text: str


class Unparked(ev.Event, tag="unparked"):
    """It no longer waits, and took no prompt."""

    text: str


class Taken(ev.Event, tag="taken"):
    """It has the prompt."""


class Held(ev.Event, tag="held"):
    """A tool call waits, as it was ordered to, for the answer."""


class Early(ev.Event, tag="early"):
    """An event of the settings hooks, in a spare. The answer says whether the user's may run."""

    name: str


class Lost(ev.Event, tag="lost"):
    """It can fetch no more orders."""

    error: str = ""


class Done(ev.Event, tag="done"):
    order: int
    value: Any = None
    error: str | None = None


class CallError(ControlError):
    """Claude Code refused one of the relay's calls."""


class RelayLost(ProcessError):
    """The relay hung up: usually because Claude Code is exiting."""


_DECODER: msgspec.json.Decoder[ev.Event] = msgspec.json.Decoder(
    Hello | Ready | Plugin | Preface | McpServer | Parked | Unparked | Taken | Done
    | ev.Row | ev.TurnStart | ev.TurnEnd | ev.Step | ev.StepEnd | ev.Chunk | ev.Spawn | ev.Agent
    | ev.Fork | ev.Report | ev.Oversized | ev.Ending | ev.Scheduled | ev.Dropped | Lost
    | ev.ToolCheck | ev.ToolJudge | ev.ToolRun | ev.ToolDone | ev.Output
    | ev.HookStart | ev.Hook | ev.State | ev.Submitted | ev.Skills | ev.Compaction | Held | Early
)  # fmt: skip


class _Outbox:
    """The values that are waiting to be fetched from one path."""

    def __init__(self) -> None:
        self._values: list[object] = []
        self._rest = b""
        self._due = asyncio.Event()

    def put(self, value: object) -> None:
        self._values.append(value)
        self._due.set()

    async def take(self) -> tuple[int, bytes]:
        """A status and a body: 200 with the end of a JSON array, 206 with less."""
        if not self._rest:
            timer = asyncio.get_running_loop().call_later(HOLD, self._due.set)
            try:
                await self._due.wait()
            finally:
                timer.cancel()
            self._due.clear()
            if not self._values:
                return 206, b""
            self._rest, self._values = encode(self._values), []
        end = min(PIECE, len(self._rest))
        while end < len(self._rest) and self._rest[end] & 0xC0 == 0x80:  # inside a character
            end -= 1
        piece, self._rest = self._rest[:end], self._rest[end:]
        return (206 if self._rest else 200), piece


class Relay:
    """Serves the Claude Code that runs as, or under, process `pid`, and nobody else."""

    def __init__(
        self,
        listener: Listener,
        pid: int,
        on_event: Callable[[ev.Event], None],
        on_fault: OnFault,
    ) -> None:
        self.peer: int | None = None
        self._token = listener.token.encode()
        self._spawned = pid
        self._on_event = on_event
        self._on_fault = on_fault
        self._early: dict[int, bytes] = {}  # pieces of events that overtook an earlier one
        self._next_piece = 0
        self._unfinished = bytearray()
        self._orders = _Outbox()
        self._answers: defaultdict[bytes, _Outbox] = defaultdict(_Outbox)
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count(1)
        self.server = Server(listener, self._serve, on_fault)

    def answer(self, question: int, value: object) -> None:
        self._answers[b"%d" % question].put(value)

    def call(self, name: Call, *args: object) -> asyncio.Future[Any]:
        """Have the relay make one of the calls in its table."""
        number = next(self._numbers)
        self._calls[number] = future = asyncio.get_running_loop().create_future()
        self._orders.put({"order": number, "call": name, "args": args})
        return future

    def _admits(self, pid: int | None) -> bool:
        """The first caller is Claude Code: it has run no tool yet, and only it has the token."""
        if pid is None or pid == self.peer:
            return True
        if self.peer is None and pid != self._spawned:  # `claude` may be a script that runs it
            from claude_tmux.registry.processes import descends_from

            return descends_from(pid, self._spawned)
        return self.peer is None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pid = peer_pid(writer.get_extra_info("socket"))
        connection = h11.Connection(h11.SERVER)
        while self._admits(pid) and (request := await _read(connection, reader, self._token)):
            self.peer = pid
            route, body = request
            if route.startswith(b"events/"):
                if (number := int(route.removeprefix(b"events/"))) >= self._next_piece:
                    self._early[number] = body  # otherwise it was sent again
                while (piece := self._early.pop(self._next_piece, None)) is not None:
                    self._next_piece += 1
                    self._receive(piece)
                status, body = 200, b""
            else:
                question = route.removeprefix(b"answer/")
                outbox = self._orders if route == b"orders" else self._answers[question]
                response = await first(outbox.take(), _hang_up(reader))
                if response is None or response[0] == 200:
                    self._answers.pop(question, None)
                if response is None:
                    if route == b"orders":
                        self._on_fault(RelayLost("our plugin stopped answering"))
                    return
                status, body = response
            headers = [("content-length", str(len(body)))]
            head = h11.Response(status_code=status, headers=headers)
            events = (head, h11.Data(body), h11.EndOfMessage())
            writer.write(b"".join(connection.send(event) or b"" for event in events))
            if connection.our_state is not h11.DONE:
                return
            connection.start_next_cycle()

    def _receive(self, piece: bytes) -> None:
        whole, newline, rest = piece.rpartition(b"\n")
        self._unfinished += whole
        lines = bytes(self._unfinished).split(b"\n") if newline else []
        if newline:
            self._unfinished.clear()
        self._unfinished += rest
        for line in lines:
            event = decode_event(line)
            if isinstance(event, Lost):
                self._on_fault(RelayLost(f"our plugin stopped taking orders: {event.error}"))
            elif not isinstance(event, Done):
                self._on_event(event)
            elif (call := self._calls.pop(event.order, None)) and not call.cancelled():
                if event.error is None:
                    call.set_result(event.value)
                else:
                    call.set_exception(CallError(event.error))


def decode_event(line: bytes) -> ev.Event:
    """A null where we expect a value counts as a field that is left out."""
    try:
        return decode(line, _DECODER)
    except msgspec.ValidationError:
        fields = _without_nulls(decode(line))
    try:
        return decode(encode(fields), _DECODER)
    except msgspec.ValidationError as error:
        raise ProcessError(
            f"cannot make sense of Claude Code's event {fields.get('type')} ({error}): "
            "update claude-tmux"
        ) from None


def _without_nulls(fields: Json) -> Json:
    """Only in our own structs: nulls in a tool's input mean something."""
    return {
        name: _without_nulls(value) if name in _NESTED and isinstance(value, dict) else value
        for name, value in fields.items()
        if value is not None
    }


async def _read(
    connection: h11.Connection, reader: asyncio.StreamReader, token: bytes
) -> tuple[bytes, bytes] | None:
    """The next request's route and body, or None if there is none that we should serve."""
    route, body = b"", []
    while True:
        try:
            event = connection.next_event()
        except h11.RemoteProtocolError:
            return None
        if event is h11.NEED_DATA:
            connection.receive_data(await reader.read(PIECE))
        elif isinstance(event, h11.Request):
            route = event.target[1:]
            if not hmac.compare_digest(dict(event.headers).get(b"token", b""), token):
                return None
        elif isinstance(event, h11.Data):
            body.append(event.data)
        else:
            return (route, b"".join(body)) if isinstance(event, h11.EndOfMessage) else None


async def _hang_up(reader: asyncio.StreamReader) -> None:
    with contextlib.suppress(ConnectionError):
        await reader.read(1)
