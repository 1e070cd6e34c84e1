"""Which of the relay's optional hooks a run needs. Each costs time, so none is there unasked."""

from __future__ import annotations

from collections.abc import Iterable

from claude_tmux.codec import Json
from claude_tmux.names import NEED_A_PERSON, NOT_IN_PRINT_MODE
from claude_tmux.options import Options
from claude_tmux.rules.structured import Structured


def hidden_tools(options: Options) -> list[str]:
    hidden = [*NOT_IN_PRINT_MODE]
    if not (options.prompt_tool or "--ask" in options):
        hidden += NEED_A_PERSON
    return hidden + ([options.prompt_tool] if options.prompt_tool.startswith("mcp__") else [])


def plan(
    options: Options, structured: Structured | None, heard: Iterable[str], replays: bool
) -> Json:
    chunks = "--include-partial-messages" in options
    is_limited = "--max-budget-usd" in options or "--max-turns" in options
    hides_agents = options.is_on("CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS")
    asks = ["PermissionRequest", "Elicitation", *options.hooks]
    if structured:
        asks.append("Stop")
    if "PreToolUse" in options.hooks:
        asks.append("PostToolBatch")  # where such a hook's `continue: false` takes effect
    return {
        "hiddenTools": hidden_tools(options),
        "listsAgents": options.shows_messages,
        "hiddenAgents": {"source": "built-in"} if hides_agents else None,
        "requests": bool(chunks or structured or is_limited or replays),
        "schedules": options.streams_input,
        "chunks": chunks,
        "tool": structured and structured.tool,
        "asks": asks,
        "hears": list(heard),
    }
