"""Our own reading of Claude Code's settings files.

It can be wrong: Claude Code skips a file that fails its schema, and a policy may come from where
we cannot look. So it may only make a run stricter, or be a guess that Claude Code confirms.

This runs before Claude Code starts, so it loads `json` only when there is something to decode.
"""

from __future__ import annotations

import os
import sys

from claude_tmux.claude.program import config_folder
from claude_tmux.config import Config, replace
from claude_tmux.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

POLICY_FOLDER = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
SOURCES = ("policy", "flag", "local", "project", "user")  # strongest first
PROJECT_SOURCES = ("local", "project")  # whoever wrote the repository wrote these


def lookup(config: Config, *keys: str) -> Any:
    """The setting under these nested keys, from the strongest source that has it."""
    return next(iter(by_source(config, *keys).values()), None)


def by_source(config: Config, *keys: str) -> dict[str, Any]:
    """The setting under these nested keys in each source that has it, strongest first."""
    loaded: list[tuple[str, Any]] = [("flag", callers(config))]
    for source, path in files(config):
        try:
            text = read_text(path)
            if f'"{keys[-1]}"' in text:
                import json

                loaded.append((source, json.loads(text)))
        except (OSError, ValueError):
            continue  # print mode skips a broken file too
    for key in keys:
        loaded = [(name, v[key]) for name, v in loaded if isinstance(v, dict) and key in v]
    found = dict(loaded)
    return {source: found[source] for source in SOURCES if source in found}


def with_variables(config: Config) -> Config:
    """Adds the `env` of the user's settings, and what only print mode makes of them."""
    env: dict[str, str] = {}
    for source, theirs in reversed(by_source(config, "env").items()):
        if source not in PROJECT_SOURCES and isinstance(theirs, dict):
            env |= {name: str(value) for name, value in theirs.items()}
    config = replace(config, settings_env=env)
    if (turns := config.variable("CLAUDE_CODE_MAX_TURNS")) and not config.max_turns:
        if not (turns.isascii() and turns.isdigit() and int(turns)):
            raise InputError(f'CLAUDE_CODE_MAX_TURNS must be a positive integer; got "{turns}"')
        config = replace(config, max_turns=int(turns))
    if config.output_format == "json" and lookup(config, "verbose") is True:
        config = replace(config, verbose=True)
    if config.is_on("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT") and config.output_format == "stream-json":
        config = replace(config, forward_subagent_text=True)
    return config


def files(config: Config) -> list[tuple[str, str]]:
    """Each settings file that may be in force, after its source's name. Later ones win."""
    join, own = os.path.join, config_folder(config)
    chosen = SOURCES if config.setting_sources is None else config.setting_sources
    personal = [
        ("user", join(own, "settings.json")),
        ("project", join(config.cwd, ".claude", "settings.json")),
        ("local", join(config.cwd, ".claude", "settings.local.json")),
        ("local", join(main_checkout(config.cwd), ".claude", "settings.local.json")),
    ]
    return [
        *(each for each in personal if each[0] in chosen and not config.restricted),
        ("policy", join(POLICY_FOLDER, "managed-settings.json")),
        ("policy", join(own, "remote-settings.json")),
    ]


def main_checkout(folder: str) -> str:
    """The root of the git repository around a folder, seen through a worktree. Else the folder."""
    root = folder
    while not os.path.exists(dot_git := os.path.join(root, ".git")):
        if root == (root := os.path.dirname(root)):
            return folder
    try:
        own = os.path.join(root, read_text(dot_git).removeprefix("gitdir:").strip())
        common = os.path.join(own, read_text(os.path.join(own, "commondir")).strip())
    except (OSError, ValueError):
        return root
    return os.path.dirname(os.path.normpath(common))


def plugin_folders(config: Config) -> list[str]:
    """Those of `--plugin-dir`, and of the installed plugins that any source turns on."""
    folders = [config.path(folder) for folder in config.given("plugin_dir") or ()]
    if sources := by_source(config, "enabledPlugins").values():
        import json

        try:
            listing = os.path.join(config_folder(config), "plugins", "installed_plugins.json")
            for name, copies in json.loads(read_text(listing))["plugins"].items():
                if any(source.get(name) for source in sources):
                    folders += [copy["installPath"] for copy in copies]
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass  # Claude Code would load none of them either
    return folders


def key_bindings(config: Config) -> str:
    """The user's keybindings.json, in lower case and without spaces."""
    text = text_if_any(os.path.join(config_folder(config), "keybindings.json"))
    return "".join(text.lower().split())


def is_inline(value: str) -> bool:
    """Whether the value of a flag that takes a file or JSON is the JSON."""
    return value.lstrip().startswith("{") and value.rstrip().endswith("}")


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return decode_text(file.read(), "replace")


def text_if_any(path: str) -> str:
    """Nothing, unless it is a plain file that we may read."""
    try:
        return read_text(path) if os.path.isfile(path) else ""
    except OSError:
        return ""


def decode_text(data: bytes, errors: str) -> str:
    """UTF-8, or UTF-16 with a BOM, which is how PowerShell saves a file."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors)


def callers(config: Config) -> dict[str, Any]:
    """What `--settings` holds."""
    if (value := config.settings) is None:
        return {}
    import json

    path = config.path(value)
    try:
        settings = json.loads(value if is_inline(value) else read_text(path).strip() or "{}")
    except OSError:
        raise InputError(f"Error: Settings file not found: {path}") from None
    except ValueError as error:
        raise InputError(f"Error: Invalid JSON provided to --settings: {error}") from None
    if not isinstance(settings, dict):
        raise InputError("Error: --settings must hold a JSON object")
    if not is_inline(value):
        from claude_tmux.claude.anchors import anchor

        anchor(settings, os.path.dirname(os.path.realpath(path)))
    return settings
