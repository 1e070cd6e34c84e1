"""`ClaudeAgentOptions`, and the command line that it stands for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from claude_tmux.argv import parse, spell
from claude_tmux.claude import settings
from claude_tmux.claude.extras import CHECKPOINTS
from claude_tmux.codec import Json, encode, present
from claude_tmux.config import Config, replace
from claude_tmux.errors import ControlError, StartupError, UsageError
from claude_tmux.flags import BY_FIELD
from claude_tmux.sdk.hooks import HookEvent, HookMatcher
from claude_tmux.sdk.permissions import CanUseTool, PermissionMode
from claude_tmux.sdk.store import SessionStore
from claude_tmux.sdk.tools import ToolServer

E = TypeVar("E", bound=BaseException)
Path = str | os.PathLike[str]
EffortLevel = Literal["low", "medium", "high", "xhigh", "max"]
SettingSource = Literal["user", "project", "local"]
McpServerConfig = Mapping[str, Any]


@dataclass
class AgentDefinition:
    """A subagent. The fields are spelled as `--agents` spells them."""

    description: str
    prompt: str
    tools: list[str] | None = None
    disallowedTools: list[str] | None = None
    model: str | None = None
    skills: list[str] | None = None
    memory: SettingSource | None = None
    mcpServers: list[str | Json] | None = None
    initialPrompt: str | None = None
    maxTurns: int | None = None
    background: bool | None = None
    effort: EffortLevel | int | None = None
    permissionMode: PermissionMode | None = None


@dataclass(kw_only=True, slots=True)  # with slots, a misspelt option cannot be set and ignored
class ClaudeAgentOptions:
    # Ours. Each is the flag of that name.
    backend: Literal["auto", "native", "tmux", "conpty"] | None = None
    watch: bool = False
    ask: bool = False
    keep: bool = False
    warm: bool = False
    trust: bool = False
    timeout: float | None = None
    raw_log: Path | None = None
    name: str | None = None
    notify: str | None = None
    wait_on_limit: bool = False

    # The official SDK's that are one flag each, with this `field` in flags.py.
    add_dirs: Sequence[Path] = field(default_factory=list)
    allowed_tools: list[str] = field(default_factory=list)
    betas: list[str] = field(default_factory=list)
    cli_path: Path | None = None
    continue_conversation: bool = False
    cwd: Path | None = None
    disallowed_tools: list[str] = field(default_factory=list)
    effort: EffortLevel | None = None
    fallback_model: str | None = None
    fork_session: bool = False
    forward_subagent_text: bool = False
    include_hook_events: bool = False
    include_partial_messages: bool = False
    max_budget_usd: float | None = None
    max_thinking_tokens: int | None = None
    max_turns: int | None = None
    model: str | None = None
    permission_mode: PermissionMode | None = None
    permission_prompt_tool_name: str | None = None
    resume: str | None = None
    resume_drops_turn: str | None = None
    resume_session_at: str | None = None
    session_id: str | None = None
    setting_sources: list[SettingSource] | None = None
    settings: str | None = None
    strict_mcp_config: bool = False

    # Those that take some spelling out, or that the library carries out.
    agents: dict[str, AgentDefinition] | None = None
    ask_when_auto_mode_cannot_check: bool = False
    can_use_tool: CanUseTool | None = None
    enable_file_checkpointing: bool = False
    env: dict[str, str] = field(default_factory=dict)
    extra_args: dict[str, str | None] = field(default_factory=dict)
    hooks: dict[HookEvent, list[HookMatcher]] | None = None
    max_buffer_size: int | None = None
    mcp_servers: Mapping[str, McpServerConfig] | Path = field(default_factory=dict)
    output_format: Json | None = None
    plugins: Sequence[Mapping[str, Any]] = field(default_factory=list)
    sandbox: Mapping[str, Any] | None = None
    session_store: SessionStore | None = None
    session_store_flush: Literal["batched", "eager"] = "batched"  # we append as Claude Code saves
    skills: list[str] | Literal["all"] | None = None
    stderr: Callable[[str], None] | None = None
    system_prompt: str | Mapping[str, Any] | None = None
    thinking: Mapping[str, Any] | None = None
    tools: list[str] | Mapping[str, Any] | None = None
    verbatim_prompts: bool = False

    # Those that we lack: anything but the default is refused.
    client_app: str | None = None
    debug_stderr: Any = sys.stderr
    load_timeout_ms: int = 60_000
    task_budget: Mapping[str, Any] | None = None
    user: str | None = None
    wait_for_background_agents: bool = False


_DEFAULTS = ClaudeAgentOptions()
_FIELDS = list(ClaudeAgentOptions.__dataclass_fields__)
_LACKING = _FIELDS[_FIELDS.index("client_app") :]
_TABLED = _FIELDS[: _FIELDS.index("agents")]
_SKILL = re.compile(r"[^\s(),*/][^(),*]*")  # anything else would change the meaning of its rule
_BY_FLAG = {BY_FIELD[field].name: field for field in _FIELDS if field in BY_FIELD} | {
    BY_FIELD[field].name: option
    for field, option in (
        ("json_schema", "output_format"),
        ("mcp_config", "mcp_servers"),
        ("plugin_dir", "plugins"),
        ("permission_prompt_tool_name", "can_use_tool or permission_prompt_tool_name"),
        ("trust", "trust=True"),
        ("bypass", 'permission_mode="bypassPermissions"'),
    )
}


def in_our_words(error: E) -> E:
    """An error that names options where it named flags. A quoted screen stays as it is."""
    if isinstance(error, UsageError | StartupError | ControlError) and error.args:
        said, screen, rest = str(error).partition("\n  | ")
        said = re.sub(r"(?<![\w-])--[\w-]+", lambda flag: _BY_FLAG.get(flag[0], flag[0]), said)
        error.args = (said + screen + rest,)
    return error


def resolve(given: ClaudeAgentOptions, streams_input: bool, *flags: str) -> Config:
    """What the command would make of these options."""
    for name in _LACKING:
        if getattr(given, name) != getattr(_DEFAULTS, name):
            raise UsageError(f"claude-tmux does not support the option {name}: leave it out")
    argv = [*spell("output_format", "stream-json"), *spell("verbose"), *flags, *_argv(given)]
    argv += spell("input_format", "stream-json") if streams_input else []
    argv += spell("session_mirror") if given.session_store is not None else []
    env = {**os.environ, **given.env} | (
        {CHECKPOINTS: "1"} if given.enable_file_checkpointing else {}
    )
    config = parse(argv, env, os.getcwd())
    skills = None if given.skills in (None, "all") else tuple(given.skills or ())
    config = replace(
        config, skills=skills, asks_when_unchecked=given.ask_when_auto_mode_cannot_check
    )
    if config.command:
        raise UsageError(
            f"--{config.command[0]} is a command of its own, and cannot be in extra_args"
        )
    if given.sandbox is not None:
        theirs = settings.callers(config)
        if "sandbox" in theirs:
            raise UsageError("both `sandbox` and `settings` set up the sandbox: choose one")
        config = replace(config, settings=_json(theirs | {"sandbox": given.sandbox}))
    return config


def tool_servers(given: Mapping[str, McpServerConfig] | Path) -> dict[str, ToolServer]:
    """The MCP servers that run in this process."""
    configs = given if isinstance(given, Mapping) else {}
    servers = {name: c["instance"] for name, c in configs.items() if c.get("type") == "sdk"}
    for name, server in servers.items():
        if not isinstance(server, ToolServer):
            raise UsageError(f"make the server {name} with claude_tmux.create_sdk_mcp_server")
    return servers


def server_configs(servers: Mapping[str, McpServerConfig]) -> Json:
    return {name: present({**config, "instance": None}) for name, config in servers.items()}


def _argv(given: ClaudeAgentOptions) -> Iterator[str]:
    for option in _TABLED:
        if (value := getattr(given, option)) != getattr(_DEFAULTS, option) and value != "":
            yield from _spell(option, value)
    yield from _system_prompt(given.system_prompt)
    yield from _thinking(given.thinking)
    yield from _abilities(given)
    if given.can_use_tool:
        if given.permission_prompt_tool_name:
            raise UsageError("can_use_tool and permission_prompt_tool_name both answer: choose one")
        yield from spell("permission_prompt_tool_name", "stdio")
    match given.output_format:
        case {"type": "json_schema", "schema": schema}:
            yield from spell("json_schema", _json(schema))
        case other if other:
            raise _bad("output_format", other)
    for name, text in given.extra_args.items():
        yield f"--{name}" if text is None else f"--{name}={text}"


def _spell(option: str, value: Any) -> list[str]:
    if not (usage := BY_FIELD[option].value) or value is None:
        return spell(option) if value else []
    if isinstance(value, list | tuple):
        return spell(option, *(value if usage.endswith("...") else [",".join(value)]))
    return spell(option, os.fspath(value) if isinstance(value, os.PathLike) else value)


def _system_prompt(prompt: str | Mapping[str, Any] | None) -> Iterator[str]:
    match prompt:
        case None | str():  # as in the official SDK, Claude Code's own must be asked for
            yield from spell("system_prompt", prompt or "")
        case {"type": "custom", "prompt": text}:
            yield from spell("system_prompt", text)
        case {"type": "file", "path": path}:
            yield from spell("system_prompt_file", path)
        case {"type": "preset"}:
            if "append" in prompt:
                yield from spell("append_system_prompt", prompt["append"])
            if prompt.get("exclude_dynamic_sections"):
                yield from spell("exclude_dynamic_system_prompt_sections")
        case _:
            raise _bad("system_prompt", prompt)
    if isinstance(prompt, Mapping) and "snapshot" in prompt:
        yield from spell("system_prompt_snapshot", "on" if prompt["snapshot"] else "off")


def _thinking(thinking: Mapping[str, Any] | None) -> Iterator[str]:
    match thinking:
        case None:
            return
        case {"type": "enabled", "budget_tokens": tokens}:
            yield from spell("max_thinking_tokens", tokens)
        case {"type": "adaptive" | "disabled" as mode}:
            yield from spell("thinking", mode)
        case _:
            raise _bad("thinking", thinking)
    if "display" in thinking:
        yield from spell("thinking_display", thinking["display"])


def _abilities(given: ClaudeAgentOptions) -> Iterator[str]:
    if (tools := given.tools) is not None:
        yield from spell("tools", "default" if isinstance(tools, Mapping) else ",".join(tools))
    if given.agents:
        agents = {name: present(vars(agent)) for name, agent in given.agents.items()}
        yield from spell("agents", _json(agents))
    if not isinstance(servers := given.mcp_servers, Mapping):
        yield from spell("mcp_config", os.fspath(servers))
    elif servers:
        yield from spell("mcp_config", _json({"mcpServers": server_configs(servers)}))
    for plugin in given.plugins:
        if plugin.get("type") != "local":
            raise _bad("plugins", plugin)
        yield from spell("plugin_dir", plugin["path"])
    if (skills := given.skills) is not None:
        if skills != "all" and (isinstance(skills, str) or not all(map(_SKILL.fullmatch, skills))):
            raise _bad("skills", skills)
        for rule in ["Skill"] if skills == "all" else (f"Skill({name})" for name in skills):
            yield from spell("allowed_tools", rule)
        if given.setting_sources is None:
            yield from spell("setting_sources", "user,project")


def _json(value: object) -> str:
    return encode(value).decode()


def _bad(option: str, value: object) -> UsageError:
    return UsageError(f"the option {option} cannot be {value!r}")
