"""JSON, as Claude Code writes it."""

from __future__ import annotations

import re
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")
Json = dict[str, Any]

_ENCODER = msgspec.json.Encoder()
_ANYTHING: msgspec.json.Decoder[Any] = msgspec.json.Decoder()

_ESCAPE = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."


def encode(value: object) -> bytes:
    """Encode one value. Python holds the odd bytes of a file's name as halves of pairs too."""
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:
        import json

        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        raw = re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text).encode(
            errors="surrogateescape"
        )
        return raw.decode(errors="replace").encode()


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


def present(fields: Json) -> Json:
    """Without the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}


def snake_case(value: Any) -> Any:
    """With the keys of nested objects turned from `camelCase`."""
    if not isinstance(value, dict):
        return value
    return {re.sub("[A-Z]", r"_\g<0>", k).lower(): snake_case(v) for k, v in value.items()}
