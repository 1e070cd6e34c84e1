"""JSON, as Claude Code writes it."""

from __future__ import annotations

import re
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")
Json = dict[str, Any]

encode = msgspec.json.Encoder().encode

_ANYTHING: msgspec.json.Decoder[Any] = msgspec.json.Decoder()

_ESCAPE = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."


@overload
def decode(data: bytes | str) -> Any: ...
@overload
def decode(data: bytes | str, decoder: msgspec.json.Decoder[T]) -> T: ...
def decode(data: bytes | str, decoder: msgspec.json.Decoder[Any] = _ANYTHING) -> Any:
    """Decode one value, or raise `msgspec.DecodeError`.

    JavaScript cuts strings between the halves of a surrogate pair, and msgspec refuses a half.
    Halves and invalid UTF-8 become U+FFFD.
    """
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeError):
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        text = raw.decode(errors="replace")
        return decoder.decode(re.sub(_ESCAPE, lambda found: found[1] or "\ufffd", text))
