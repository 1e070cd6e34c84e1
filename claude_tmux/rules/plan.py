"""Which of the relay's optional hooks a run needs. Each costs time, so none is there unasked."""

from __future__ import annotations

from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.names import NEED_A_PERSON, NOT_IN_PRINT_MODE
from claude_tmux.rules.events import Launched
from claude_tmux.rules.structured import Structured


def hidden_tools(config: Config) -> list[str]:
    hidden = [] if config.is_on("CLAUDE_AUTO_BACKGROUND_TASKS") else [*NOT_IN_PRINT_MODE]
    if not (config.prompt_tool or config.ask):
        hidden += NEED_A_PERSON
    return hidden + ([config.prompt_tool] if config.prompt_tool.startswith("mcp__") else [])


def plan(config: Config, structured: Structured | None, launched: Launched) -> Json:
    chunks = config.include_partial_messages
    asks_first = bool(config.max_budget_usd or config.max_turns or structured or launched.deferred)
    hides_agents = config.is_on("CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS")
    asks = ["PermissionRequest", *config.hooks]
    if structured:
        asks.append("Stop")
    if "PreToolUse" in config.hooks:
        asks.append("PostToolBatch")  # where such a hook's `continue: false` takes effect
    return {
        "hiddenTools": hidden_tools(config),
        "showsMessages": config.shows_messages,
        "hiddenAgents": {"source": "built-in"} if hides_agents else None,
        "requests": bool(config.shows_messages or asks_first),
        "asksFirst": asks_first,
        "skills": config.skills is not None,
        "checksAllowed": launched.may_bypass or config.skills is not None,
        "chunks": chunks,
        "tool": structured and structured.tool,
        "asks": asks,
        "hears": list(launched.hooks),
    }
