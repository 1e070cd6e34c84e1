"""What a client and the daemon say to each other.

Each shows the other its half of the token, since on Windows anyone can reach the port, or take
it over from a dead daemon. The daemon adds whether it will serve this client. Frames follow:

    to the daemon   call     the options, when the command began, and what kind of client it is
                    prompt   the text of a plain call
                    input    a piece of stdin or a message; at the end nothing, or an error
                    answer   to `confirm`
                    stop     an error to end the call with. Hanging up ends it too.
                    end      in place of a call: a run's name, or "all"
    to the client   out, err                bytes for the command's streams
                    emit, notice, trace     for the library's `Caller`
                    confirm  a question for a person
                    exit     the command's exit code, or for the library an error or None
                    failed   an error that ended the call, and that nothing has reported yet

A frame is a length and a marshalled pair. `marshal` costs no import, carries undecodable file
names, and reads only what our own user wrote.
"""

from __future__ import annotations

import marshal

from claude_tmux import errors
from claude_tmux.errors import ClaudeTmuxError, ProcessError, StartupError, UsageError
from claude_tmux.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import StreamReader
    from collections.abc import Callable
    from typing import Any

    Frame = tuple[str, Any]
    Source = Callable[[memoryview], int | None]  # as `recv_into` and `readinto`
    PackedError = tuple[str, str, int]

HALF = 16  # of a token
WELCOME, UNWELCOME = b"+", b"-"
_HEAD = 4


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


def pack_options(options: Options) -> dict[str, Any]:
    return vars(options) | {"prompt": None}


def unpack_options(fields: dict[str, Any]) -> Options:
    options = Options({}, "")
    vars(options).update(fields)
    return options


def pack_error(error: ClaudeTmuxError) -> PackedError:
    return type(error).__name__, str(error), error.exit_code


def unpack_error(packed: PackedError) -> ClaudeTmuxError:
    name, text, exit_code = packed
    kind: type[ClaudeTmuxError] = getattr(errors, name, ClaudeTmuxError)
    error = kind.__new__(kind)  # their constructors differ
    error.args, error.exit_code = (text,), exit_code
    return error


def lost() -> ProcessError:
    return ProcessError("the warm daemon ended during the call, so the prompt may have run in part")


def last_words(options: Options, error: ClaudeTmuxError) -> list[dict[str, Any]]:
    """The `is_error` result of a call that failed with no session there to say so."""
    if isinstance(error, UsageError | StartupError):
        return []
    from claude_tmux.rules.events import now
    from claude_tmux.rules.run import Rules

    return [Rules(options, options.get("--resume"), {}).fail(str(error), now()) | {"fatal": True}]
