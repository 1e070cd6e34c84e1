"""Claude Code's settings: the few of the user's that matter to us, and ours for one run.

This runs before Claude Code starts, so it loads `json` only when there is something to decode.
"""

from __future__ import annotations

import os

from claude_tmux.claude.program import config_folder
from claude_tmux.errors import InputError
from claude_tmux.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FILE_NAME = "claude-tmux-settings.json"

_OURS = """
    "enableAllProjectMcpServers": true,
    "skipDangerousModePermissionPrompt": true,
    "autoContinueAtUsageLimit": false,
    "idleCompaction": false,
    "workflowKeywordTriggerEnabled": false,
    "disableDeepLinkRegistration": "disable",
    "prefersReducedMotion": true
"""
# Interactive mode starts in auto mode, and print mode does not. A mode flag would override a
# default that we cannot see, such as a policy's; this takes away auto mode alone.
_NO_AUTO_MODE = ', "permissions": {"disableAutoMode": "disable"}'


def for_run(options: Options) -> str:
    """Ours, under the caller's `--settings`: a second such flag would replace the first."""
    uses_auto_mode = permission_mode(options) in ("auto", "plan")
    ours = "{" + _OURS + ("" if uses_auto_mode else _NO_AUTO_MODE) + "}"
    if "--settings" not in options:
        return ours
    import json

    merged, theirs = json.loads(ours), callers(options)
    if isinstance(permissions := theirs.get("permissions"), dict):
        theirs["permissions"] = merged.get("permissions", {}) | permissions
    return json.dumps(merged | theirs)


def permission_mode(options: Options) -> str:
    """The mode that print mode would start in."""
    if "--dangerously-skip-permissions" in options:
        return "bypassPermissions"
    mode = options.get("--permission-mode") or lookup(options, "permissions", "defaultMode")
    return "default" if mode in (None, "manual") else str(mode)


def lookup(options: Options, *keys: str) -> Any:
    """The setting under these nested keys, from the strongest source that has it."""
    return next(iter(every(options, *keys)), None)


def every(options: Options, *keys: str) -> list[Any]:
    """The setting under these nested keys in each source that has it, strongest first."""
    values: list[Any] = [callers(options)]
    for path in reversed(files(options)):
        try:
            text = read_text(path)
            if f'"{keys[-1]}"' in text:
                import json

                values.append(json.loads(text))
        except (OSError, ValueError):
            continue  # print mode skips a broken file too
    for key in keys:
        values = [value[key] for value in values if isinstance(value, dict) and key in value]
    return values


def files(options: Options) -> list[str]:
    """The settings files in force, weakest first."""
    sources = {
        "user": os.path.join(config_folder(options), "settings.json"),
        "project": options.path(os.path.join(".claude", "settings.json")),
        "local": options.path(os.path.join(".claude", "settings.local.json")),
    }
    chosen = (
        "" if "--restricted" in options else options.get("--setting-sources", ",".join(sources))
    )
    return [path for name, path in sources.items() if name in chosen]


def rebinds_enter(options: Options) -> bool:
    try:
        text = read_text(os.path.join(config_folder(options), "keybindings.json"))
    except OSError:
        return False
    return '"enter":' in "".join(text.lower().split())


def is_inline(value: str) -> bool:
    """Whether the value of a flag that takes a file or JSON is the JSON."""
    return value.lstrip().startswith("{") and value.rstrip().endswith("}")


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return decode_text(file.read(), "replace")


def decode_text(data: bytes, errors: str) -> str:
    """UTF-8, or UTF-16 with a BOM, which is how PowerShell saves a file."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors)


def callers(options: Options) -> dict[str, Any]:
    """What `--settings` holds."""
    if "--settings" not in options:
        return {}
    import json

    value = options.get("--settings")
    path = options.path(value)
    try:
        settings = json.loads(value if is_inline(value) else read_text(path).strip() or "{}")
    except OSError:
        raise InputError(f"Error: Settings file not found: {path}") from None
    except ValueError as error:
        raise InputError(f"Error: Invalid JSON provided to --settings: {error}") from None
    if not isinstance(settings, dict):
        raise InputError("Error: --settings must hold a JSON object")
    return settings
