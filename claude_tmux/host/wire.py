"""What a client and a host say to each other.

A host in another process and its client first show each other half of the token, since on Windows
anyone can reach the port, or take it over from a dead host. The host adds whether it will serve.

    to the host     call     the config, and whether the client wants bytes or messages
                    prompt   the text of a plain call
                    input    a piece of streaming input, or nothing at its end
                    answer   to `confirm`
                    stop     an error to end the call with. Hanging up ends it too.
                    end      in place of a call: an idle run's id, "daemon" or "all"
    to the client   out, message     stdout's bytes, or one of print mode's messages
                    notice, warning  a line for a person: ours, or one that print mode has too
                    status           what the run is doing, for a terminal
                    confirm          a question for a person
                    detached         the run's id and name, in place of all that would follow
                    exit             the exit code, and the error that ended the call, if any

A frame is a length and a marshalled pair. `marshal` costs no import, carries undecodable file
names, and reads only what our own user wrote.
"""

from __future__ import annotations

import marshal
import os
import time

from claude_tmux import errors
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, ProcessError, StartupError, UsageError
from claude_tmux.sockets import call_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from asyncio import StreamReader
    from collections.abc import Callable, Iterator
    from typing import Any

    from claude_tmux.protocol.formats import Format

    Frame = tuple[str, Any]
    Source = Callable[[memoryview], int | None]  # as `recv_into` and `readinto`
    PackedError = tuple[str, str, int]

# Files in a run's folder, with a token and where to connect: the daemon's, and any run's own.
ADDRESS, ENDPOINT = "address", "endpoint"
PATIENCE = 10  # seconds for the other end to greet
HALF = 16  # of a token
WELCOME, UNWELCOME, FULL = b"+", b"-", b"!"
_HEAD = 4


def dial(folder: str, file_name: str) -> tuple[socket, bytes] | None:
    """A connection to the host that a file names, and its verdict on us."""
    try:
        connection, token = call_up(os.path.join(folder, file_name))
    except OSError:
        return None
    try:
        connection.settimeout(PATIENCE)
        connection.sendall(token[:HALF])
        reply = exactly(connection.recv_into, HALF + 1)
        if reply[:-1] == token[HALF:]:
            connection.settimeout(None)
            return connection, bytes(reply[-1:])
    except (EOFError, ConnectionError):
        pass
    except OSError:
        connection.close()
        raise
    connection.close()
    return None


async def admit(reader: StreamReader, token: bytes) -> None:
    """Raise EOFError unless the client shows its half."""
    import hmac

    if not hmac.compare_digest(await reader.readexactly(HALF), token[:HALF]):
        raise EOFError


def frame(kind: str, value: object) -> bytes:
    body = marshal.dumps((kind, value))  # type: ignore[arg-type]
    return len(body).to_bytes(_HEAD, "big") + body


def receive(source: Source) -> Frame:
    """The next frame, or EOFError."""
    size = int.from_bytes(exactly(source, _HEAD), "big")
    kind, value = marshal.loads(exactly(source, size))
    return kind, value


async def read(reader: StreamReader) -> Frame:
    """`receive`, on asyncio."""
    size = int.from_bytes(await reader.readexactly(_HEAD), "big")
    kind, value = marshal.loads(await reader.readexactly(size))
    return kind, value


def exactly(source: Source, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := source(rest)):
            raise EOFError
        rest = rest[count:]
    return data


def call(config: Config, *, renders: bool, has_person: bool = False) -> bytes:
    return frame("call", (vars(config), renders, has_person))


def pack_error(error: ClaudeTmuxError) -> PackedError:
    return type(error).__name__, str(error), error.exit_code


def unpack_error(packed: PackedError) -> ClaudeTmuxError:
    name, text, exit_code = packed
    kind: type[ClaudeTmuxError] = getattr(errors, name, ClaudeTmuxError)
    error = kind.__new__(kind)  # their constructors differ
    error.args, error.exit_code = (text,), exit_code
    return error


def as_ours(failure: BaseException) -> ClaudeTmuxError:
    if isinstance(failure, ClaudeTmuxError):
        return failure
    if not isinstance(failure, Exception):
        return ProcessError("the run was stopped")
    import traceback

    return ProcessError(f"claude-tmux has a bug:\n{''.join(traceback.format_exception(failure))}")


def exit_code(error: ClaudeTmuxError | None, result: dict[str, Any] | None) -> int:
    return error.exit_code if error else int(bool(result and result["is_error"]))


def ending(config: Config, form: Format, error: ClaudeTmuxError | None) -> Iterator[Frame]:
    """What a call prints last, before its error."""
    if error and not (form.result or {}).get("fatal"):
        yield "out", b"".join(map(form.take, last_words(config, error)))
    yield "out", form.end()
    result = form.result or {}
    is_text = config.output_format == "text"
    if is_text and not error and result.get("subtype") == "error_during_execution":
        yield "notice", result["errors"][0]
    if result.get("subtype") == "success" and config.output_format != "stream-json":
        yield from (("warning", f"Error: {warning}") for warning in result.get("errors", []))


def lost() -> ProcessError:
    return ProcessError("the run's host ended during the call, so the prompt may have run in part")


def last_words(config: Config, error: ClaudeTmuxError) -> list[dict[str, Any]]:
    """The `is_error` result of a call that failed with no run there to say so."""
    if isinstance(error, UsageError | StartupError):
        return []
    from claude_tmux.rules.events import Launched, now
    from claude_tmux.rules.machine import Rules
    from claude_tmux.rules.usage import Usage

    rules = Rules(Config(), Launched(config.resume or ""), Usage())
    return [rules.fail(str(error), now()) | {"fatal": True}]


def trace_line(text: str, config: Config) -> str:
    return f"{(time.time() - config.began) * 1000:6.0f} ms  {text}"
