"""Paths in a `--settings` file that are relative to that file, made absolute.

Claude Code gets a merged copy in another folder, where a rule such as `Read(/secrets)` would
protect nothing.
"""

from __future__ import annotations

import os
import re
from pathlib import PurePath
from typing import Any

_RULE = re.compile(r"((?:Read|Edit|MultiEdit|Write|NotebookEdit|Glob|Grep|Cd)\()/(?!/)")
_SANDBOX_LISTS = ("allowRead", "denyRead", "allowWrite", "denyWrite")


def anchor(settings: dict[str, Any], folder: str) -> None:
    # A rule spells an absolute path with two slashes, and drive C as //c/.
    posix = re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", PurePath(folder).as_posix())
    root = "/" + re.sub(r"[][*?()\\]", r"\\\g<0>", posix.rstrip("/")) + "/"
    for kind in ("allow", "ask", "deny"):
        rules = _list(settings, "permissions", kind)
        rules[:] = [
            _RULE.sub(lambda m: m[1] + root, r, 1) if _RULE.match(str(r)) else r for r in rules
        ]
    for kind in _SANDBOX_LISTS:
        paths = _list(settings, "sandbox", "filesystem", kind)
        paths[:] = [_absolute(path, folder) for path in paths]
    for entry in _list(settings, "sandbox", "credentials", "files"):
        if isinstance(entry, dict) and "path" in entry:
            entry["path"] = _absolute(entry["path"], folder)


def _absolute(path: object, folder: str) -> object:
    is_relative = isinstance(path, str) and not path.startswith(("/", "~"))
    return os.path.normpath(os.path.join(folder, str(path))) if is_relative else path


def _list(value: Any, *keys: str) -> list[Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []
