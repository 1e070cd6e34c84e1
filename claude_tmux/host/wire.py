"""What a client and a host say to each other.

A daemon and its client first show each other half of the token, since on Windows anyone can reach
the port, or take it over from a dead daemon. The daemon adds whether it will serve this client.

    to the host     call     the config, and whether the client wants bytes or messages
                    prompt   the text of a plain call
                    input    a piece of streaming input, or nothing at its end
                    answer   to `confirm`
                    stop     an error to end the call with. Hanging up ends it too.
                    end      in place of a call: a run's name, or "all"
    to the client   out, message     stdout's bytes, or one of print mode's messages
                    notice, warning  a line for a person: ours, or one that print mode has too
                    status           what the run is doing, for a terminal
                    confirm          a question for a person
                    exit             the exit code, and the error that ended the call, if any

A frame is a length and a marshalled pair. `marshal` costs no import, carries undecodable file
names, and reads only what our own user wrote.
"""

from __future__ import annotations

import marshal
import time

from claude_tmux import errors
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, ProcessError, StartupError, UsageError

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


def call(config: Config, *, renders: bool, has_person: bool = False) -> bytes:
    return frame("call", (vars(config) | {"prompt": None}, renders, has_person))


def pack_error(error: ClaudeTmuxError) -> PackedError:
    return type(error).__name__, str(error), error.exit_code


def unpack_error(packed: PackedError) -> ClaudeTmuxError:
    name, text, exit_code = packed
    kind: type[ClaudeTmuxError] = getattr(errors, name, ClaudeTmuxError)
    error = kind.__new__(kind)  # their constructors differ
    error.args, error.exit_code = (text,), exit_code
    return error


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
