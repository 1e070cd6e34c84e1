"""`ClaudeAgentOptions`, and the command line that it stands for."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from claude_tmux.claude import settings, variables
from claude_tmux.codec import Json, encode
from claude_tmux.errors import UsageError
from claude_tmux.flags import COMMAND, FLAGS, Flag
from claude_tmux.options import Options, parse
from claude_tmux.sdk.hooks import HookEvent, HookMatcher
from claude_tmux.sdk.permissions import CanUseTool, PermissionMode, present
from claude_tmux.sdk.tools import ToolServer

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

    # The official SDK's that are one flag each: see `option` in flags.py.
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
    session_id: str | None = None
    setting_sources: list[SettingSource] | None = None
    settings: str | None = None
    strict_mcp_config: bool = False

    # Those that take some spelling out, or that the library carries out.
    agents: dict[str, AgentDefinition] | None = None
    can_use_tool: CanUseTool | None = None
    env: dict[str, str] = field(default_factory=dict)
    extra_args: dict[str, str | None] = field(default_factory=dict)
    hooks: dict[HookEvent, list[HookMatcher]] | None = None
    max_buffer_size: int | None = None
    mcp_servers: Mapping[str, McpServerConfig] | Path = field(default_factory=dict)
    output_format: Json | None = None
    plugins: Sequence[Mapping[str, Any]] = field(default_factory=list)
    sandbox: Mapping[str, Any] | None = None
    skills: list[str] | Literal["all"] | None = None
    stderr: Callable[[str], None] | None = None
    system_prompt: str | Mapping[str, Any] | None = None
    thinking: Mapping[str, Any] | None = None
    tools: list[str] | Mapping[str, Any] | None = None
    verbatim_prompts: bool = False

    # Those that we lack: anything but the default is refused.
    ask_when_auto_mode_cannot_check: bool = False
    client_app: str | None = None
    debug_stderr: Any = sys.stderr
    enable_file_checkpointing: bool = False
    load_timeout_ms: int = 60_000
    resume_drops_turn: str | None = None
    resume_session_at: str | None = None
    session_store: Any = None
    session_store_flush: str = "batched"
    task_budget: Mapping[str, Any] | None = None
    user: str | None = None
    wait_for_background_agents: bool = False


_DEFAULTS = ClaudeAgentOptions()
_FIELDS = list(ClaudeAgentOptions.__dataclass_fields__)
_LACKING = _FIELDS[_FIELDS.index("ask_when_auto_mode_cannot_check") :]
_TABLED = {flag.option: flag for flag in FLAGS.values() if flag.option}


def resolve(given: ClaudeAgentOptions, streams_input: bool) -> Options:
    """What the command would make of these options."""
    for name in _LACKING:
        if getattr(given, name) != getattr(_DEFAULTS, name):
            raise UsageError(f"claude-tmux does not support the option {name}: leave it out")
    argv = ["--output-format=stream-json", "--verbose", *_argv(given)]
    if streams_input:
        argv.append("--input-format=stream-json")
    options = parse(argv, {**os.environ, **given.env}, os.getcwd())
    for name in options.flags:
        if FLAGS[name].role == COMMAND:
            raise UsageError(f"{name} is a command of its own, and cannot be in extra_args")
    if given.sandbox is not None:
        theirs = settings.callers(options)
        if "sandbox" in theirs:
            raise UsageError("both `sandbox` and `settings` set up the sandbox: choose one")
        options.flags["--settings"] = [_json(theirs | {"sandbox": given.sandbox})]
    return variables.applied(options)


def tool_servers(given: ClaudeAgentOptions) -> dict[str, ToolServer]:
    """The MCP servers that run in this process."""
    configs = given.mcp_servers if isinstance(given.mcp_servers, Mapping) else {}
    servers = {name: c["instance"] for name, c in configs.items() if c.get("type") == "sdk"}
    for name, server in servers.items():
        if not isinstance(server, ToolServer):
            raise UsageError(f"make the server {name} with claude_tmux.create_sdk_mcp_server")
    return servers


def _argv(given: ClaudeAgentOptions) -> Iterator[str]:
    for option, flag in _TABLED.items():
        if (value := getattr(given, option)) != getattr(_DEFAULTS, option) and value != "":
            yield from _spell(flag, value)
    yield from _system_prompt(given.system_prompt)
    yield from _thinking(given.thinking)
    yield from _abilities(given)
    if given.can_use_tool:
        if given.permission_prompt_tool_name:
            raise UsageError("can_use_tool and permission_prompt_tool_name both answer: choose one")
        yield "--permission-prompt-tool=stdio"
    match given.output_format:
        case {"type": "json_schema", "schema": schema}:
            yield f"--json-schema={_json(schema)}"
        case other if other:
            raise _bad("output_format", other)
    for name, text in given.extra_args.items():
        yield f"--{name}" if text is None else f"--{name}={text}"


def _spell(flag: Flag, value: Any) -> list[str]:
    if not flag.value or value is None:
        return [flag.name] if value else []
    if isinstance(value, list | tuple):
        several = flag.value.endswith("...")
        return [f"{flag.name}={each}" for each in (value if several else [",".join(value)])]
    return [f"{flag.name}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]


def _system_prompt(prompt: str | Mapping[str, Any] | None) -> Iterator[str]:
    match prompt:
        case None | str():  # as in the official SDK, Claude Code's own must be asked for
            yield f"--system-prompt={prompt or ''}"
        case {"type": "custom", "prompt": text}:
            yield f"--system-prompt={text}"
        case {"type": "file", "path": path}:
            yield f"--system-prompt-file={path}"
        case {"type": "preset"}:
            if "append" in prompt:
                yield f"--append-system-prompt={prompt['append']}"
            if prompt.get("exclude_dynamic_sections"):
                yield "--exclude-dynamic-system-prompt-sections"
        case _:
            raise _bad("system_prompt", prompt)
    if isinstance(prompt, Mapping) and "snapshot" in prompt:
        yield f"--system-prompt-snapshot={'on' if prompt['snapshot'] else 'off'}"


def _thinking(thinking: Mapping[str, Any] | None) -> Iterator[str]:
    match thinking:
        case None:
            return
        case {"type": "enabled", "budget_tokens": tokens}:
            yield f"--max-thinking-tokens={tokens}"
        case {"type": "adaptive" | "disabled" as mode}:
            yield f"--thinking={mode}"
        case _:
            raise _bad("thinking", thinking)
    if "display" in thinking:
        yield f"--thinking-display={thinking['display']}"


def _abilities(given: ClaudeAgentOptions) -> Iterator[str]:
    if (tools := given.tools) is not None:
        yield f"--tools={'default' if isinstance(tools, Mapping) else ','.join(tools)}"
    if given.agents:
        agents = {name: present(vars(agent)) for name, agent in given.agents.items()}
        yield f"--agents={_json(agents)}"
    if not isinstance(servers := given.mcp_servers, Mapping):
        yield f"--mcp-config={os.fspath(servers)}"
    elif servers:
        configs = {name: present({**config, "instance": None}) for name, config in servers.items()}
        yield f"--mcp-config={_json({'mcpServers': configs})}"
    for plugin in given.plugins:
        if plugin.get("type") != "local":
            raise _bad("plugins", plugin)
        yield f"--plugin-dir={plugin['path']}"
    if given.skills == "all":
        yield "--allowedTools=Skill"
        if given.setting_sources is None:
            yield "--setting-sources=user,project"
    elif given.skills is not None:
        raise UsageError('claude-tmux cannot hide skills, so the option skills can only be "all"')


def _json(value: object) -> str:
    return encode(value).decode()


def _bad(option: str, value: object) -> UsageError:
    return UsageError(f"the option {option} cannot be {value!r}")
