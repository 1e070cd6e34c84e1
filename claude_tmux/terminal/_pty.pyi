"""The cffi binding of csrc/terminal.h."""

from typing import Any

ffi: Any
lib: Any
