"""`Config`: what a caller asked for. It is typed and immutable, and in three parts.

A field has the name of its row in flags.py. A flag that Claude Code carries out needs a field only
if we look at it; the rest are in `others`. This module is on the start-up path, where dataclasses
would take longer to import than we take to start, so only the type checker gets the real ones.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dataclasses import dataclass, replace as replace
    from typing import Any
else:

    def dataclass(**_):
        def initialise(self, **fields):
            for name in fields:
                getattr(self, name)
            vars(self).update(fields)

        def decorate(cls):
            cls.__init__, cls.__setattr__ = initialise, None
            return cls

        return decorate

    def replace(config, **changes):
        return Config(**vars(config) | changes)


YES = ("1", "true", "yes", "on")


@dataclass(frozen=True, kw_only=True)
class AtLaunch:
    """What cannot change once Claude Code has started."""

    cwd: str = ""
    env: dict[str, str] = {}
    settings_env: dict[str, str] = {}  # Claude Code puts these over `env`
    hooks: dict[str, list[dict[str, Any]]] = {}  # the caller's callbacks, as `initialize` has them
    skills: tuple[str, ...] | None = None  # the only ones that the main loop may use
    asks_when_unchecked: bool = False  # the caller decides where auto mode has no classifier
    others: dict[str, tuple[str, ...]] = {}  # by field
    unknown: tuple[str, ...] = ()  # flags for a Claude Code that is newer than our table
    why_no_relay: str = ""  # once a start has shown that our plugin does not load
    missing_events: tuple[
        str, ...
    ] = ()  # those that it loads without, since the release lacks them
    hook_events: tuple[str, ...] = ()  # those for which Claude Code runs our ordinary hooks
    watch: bool = False
    ask: bool = False
    keep: bool = False
    warm_hooks: bool = False
    warm_variables: str = ""
    is_spare: bool = False
    holds_start_hooks: bool = False  # a spare's SessionStart hooks wait for its call
    cli_path: str = ""
    backend: str = "auto"
    size: tuple[int, int] = (120, 40)
    raw_log: str = ""
    debug: str | None = None
    debug_file: str = ""
    include_partial_messages: bool = False
    include_hook_events: bool = False
    json_schema: str = ""
    max_turns: int = 0
    max_budget_usd: float = 0
    no_session_persistence: bool = False
    resume_session_at: str = ""
    resume_drops_turn: str = ""
    session_mirror: bool = False
    permission_prompt_tool_name: str = ""
    permission_prompts: str = "host"
    permission_mode: str = ""
    bypass: bool = False
    may_bypass: bool = False
    disallowed_tools: tuple[str, ...] = ()
    settings: str | None = None
    setting_sources: str | None = None
    mcp_config: tuple[str, ...] = ()
    add_dirs: tuple[str, ...] = ()
    bare: bool = False
    safe_mode: bool = False
    restricted: bool = False


@dataclass(frozen=True, kw_only=True)
class PerCall:
    """What may differ between calls to one Claude Code."""

    began: float = 0  # by `time.time`
    command: tuple[str, ...] = ()  # the field and the values of a flag such as --list
    follow: bool = False
    question: str = ""
    detach: bool = False
    former_ids: tuple[str, ...] = ()  # of the runs that this call goes on from, by --send
    printed_as: tuple[str, bool] | None = None  # the format and `verbose` that --wait starts from
    notify: str = ""
    wait_on_limit: bool = False
    prompt: str | None = None
    input_file: str = ""
    input_format: str = "text"
    output_format: str = "text"
    verbose: bool = False
    replay_user_messages: bool = False
    forward_subagent_text: bool = False
    timeout: float = 0
    startup_timeout: float = 30
    trust: bool = False
    trace: bool = False
    warm: bool = False
    warm_spares: int = 8
    warm_conversations: int = 8
    warm_idle: float = 600


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """Which conversation a call has."""

    resume: str | None = None
    continue_conversation: bool = False
    session_id: str = ""
    fork_session: bool = False


@dataclass(frozen=True, kw_only=True)
class Config(AtLaunch, PerCall, Conversation):
    def given(self, field: str) -> tuple[str, ...] | None:
        """A flag's values, or None if it was not given. A switch has none."""
        value = getattr(self, field, None)
        if value == getattr(Config, field, None):
            return self.others.get(field)
        return () if value is True else value if isinstance(value, tuple) else (str(value),)

    def with_flag(self, field: str, values: tuple[Any, ...]) -> Config:
        """A copy in which a flag has these values."""
        if not hasattr(self, field):
            return replace(self, others=self.others | {field: values})
        default = getattr(Config, field)
        value = values if default == () else True if default is False else (values or ("",))[-1]
        return replace(self, **{field: value})  # type: ignore[arg-type]

    def without_flags(self, *fields: str) -> Config:
        """For flags in `others`."""
        return replace(self, others={k: v for k, v in self.others.items() if k not in fields})

    def variable(self, name: str) -> str:
        """One of Claude Code's variables."""
        return self.settings_env.get(name, self.env.get(name, "")).strip()

    def is_on(self, variable: str) -> bool:
        return self.variable(variable).lower() in YES

    def number(self, variable: str, default: int) -> int:
        return int(value) if (value := self.variable(variable)).isdecimal() else default

    def path(self, name: str) -> str:
        """Where Claude Code would look for a file of this name."""
        return os.path.join(self.cwd, name)

    @property
    def deadline(self) -> float:
        return self.began + (self.timeout or float("inf"))

    @property
    def streams_input(self) -> bool:
        return self.input_format == "stream-json"

    @property
    def shows_messages(self) -> bool:
        """Whether the output has more than results."""
        return self.output_format == "stream-json" or (
            self.output_format == "json" and self.verbose
        )

    @property
    def prompt_tool(self) -> str:
        """Who decides on permissions: an MCP tool, "stdio" for the caller, or "" for nobody."""
        return "" if self.permission_prompts == "none" else self.permission_prompt_tool_name

    @property
    def calls_prompt_tool(self) -> bool:
        return self.prompt_tool not in ("", "stdio")

    @property
    def has_decider(self) -> bool:
        """Whether a person, a tool or a callback may answer permission requests."""
        return bool(self.ask or self.prompt_tool or "PermissionRequest" in self.hooks)
