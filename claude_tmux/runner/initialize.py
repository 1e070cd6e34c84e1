"""The fields of the `initialize` request, in which an SDK gives what it has no flag for."""

from __future__ import annotations

from collections.abc import Callable

import msgspec

from claude_tmux.claude import mcp, settings
from claude_tmux.codec import Json, encode
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError


def as_json(value: object) -> str:
    return encode(value).decode()


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "\n\n".join(_strings(value))


def _strings(value: object) -> tuple[str, ...]:
    return msgspec.convert(value, tuple[str, ...])


def _folders(plugins: object) -> tuple[str, ...]:
    return tuple(plugin.path for plugin in msgspec.convert(plugins, list[_Plugin]))


class _Plugin(msgspec.Struct, forbid_unknown_fields=True):
    type: str
    path: str


class _Matcher(msgspec.Struct, rename="camel"):
    """What must be given for a hook. One that we misread would let everything pass."""

    hook_callback_ids: list[str]
    matcher: str | None = None
    timeout: float | None = None


# Those that stand for a flag: its field, and how to spell the value, if it takes one.
_FLAGS: dict[str, tuple[str, Callable[[object], str] | None]] = {
    "agents": ("agents", as_json),
    "jsonSchema": ("json_schema", as_json),
    "systemPrompt": ("system_prompt", _as_text),
    "appendSystemPrompt": ("append_system_prompt", _as_text),
    "systemPromptSnapshot": ("system_prompt_snapshot", lambda on: "on" if on else "off"),
    "excludeDynamicSections": ("exclude_dynamic_system_prompt_sections", None),
    "forwardSubagentText": ("forward_subagent_text", None),
    "title": ("name", _as_text),
}
# Those that add to a flag's values.
_LISTS: dict[str, tuple[str, Callable[[object], tuple[str, ...]]]] = {
    "additionalDirectories": ("add_dirs", _strings),
    "disallowedTools": ("disallowed_tools", _strings),
    "plugins": ("plugin_dir", _folders),
    "mcpServers": ("mcp_config", lambda servers: (as_json({"mcpServers": servers}),)),
}
# An SDK gives up unless the response confirms these.
_CONFIRMED = {
    "additionalDirectories": "additional_directories_applied",
    "disallowedTools": "disallowed_tools_applied",
    "hooks": "hooks_applied",
    "mcpServers": "mcp_servers_applied",
    "plugins": "plugins_applied",
    "settings": "settings_applied",
}
# These concern only what is displayed, or a cache. Any other field might restrict, spend or change
# the answer, and is refused.
_HINTS = (
    *("subtype", "agentProgressSummaries", "agentSdkVersion", "forwardNestedSubagentToolCalls"),
    *("offersBypassSwitchBack", "perTaskStopAffordance", "promptSuggestions"),
    *("sdkMcpServerManifests", "sdkMcpServerManifestsOrigin", "supportedDialogKinds"),
)
BRIEF = "claudeTmuxBrief"  # our library's: it needs no answer but that Claude Code is ready


def applied(config: Config, request: Json) -> Config:
    for name, value in request.items():
        if value is not None and name not in (*_HINTS, BRIEF):
            config = _apply(config, name, value)
    return config


def confirmations(request: Json) -> Json:
    given = {flag: True for name, flag in _CONFIRMED.items() if request.get(name) is not None}
    return given | {"hook_on_failure_supported": True}


def _apply(config: Config, name: str, value: object) -> Config:
    if name == "skills":  # an empty list means that none may be used
        return replace(config, skills=_strings(value))
    if name in _FLAGS:
        field, spell = _FLAGS[name]
        return (
            config.with_flag(field, (spell(value),) if spell else ()) if spell or value else config
        )
    if not value:
        return config
    if name in _LISTS:
        field, read = _LISTS[name]
        return config.with_flag(field, (*(config.given(field) or ()), *read(value)))
    if name == "hooks":
        msgspec.convert(value, dict[str, list[_Matcher]])
        return replace(config, hooks=msgspec.convert(value, dict[str, list[Json]]))
    if name == "settings":
        return replace(
            config, settings=as_json(settings.callers(config) | msgspec.convert(value, Json))
        )
    if name == "askWhenAutoModeCannotCheck":
        return replace(config, asks_when_unchecked=True)
    if name == "sdkMcpServers":
        names = sorted(set(_strings(value)) - set(mcp.named_servers(config)))
        return _apply(config, "mcpServers", {name: {"type": "sdk"} for name in names})
    raise ControlError(f"claude-tmux cannot serve its field {name}")
