"""How our output may differ from print mode's. Anything else fails the parity suite.

Every field that we print must equal print mode's, but for `VARYING`. Of those that print mode
prints, we must print `REQUIRED`; the rest are diagnostics that a plugin cannot see.
"""

# Fields whose values differ between any two runs.
VARYING = {
    *("uuid", "session_id", "duration_ms", "duration_api_ms", "hook_id", "totalDurationMs"),
    "id",  # of a response: the relay does not see it, so ours only groups the blocks
    "output_file",  # of a task: Claude Code names it only for one in the background
}

# By message type or subtype, then by the field that holds them.
REQUIRED = {
    "result": {
        *("subtype", "is_error", "result", "errors", "num_turns", "stop_reason", "session_id"),
        *("total_cost_usd", "usage", "modelUsage", "permission_denials", "terminal_reason"),
        *("structured_output", "api_error_status", "duration_ms", "duration_api_ms", "uuid"),
    },
    "usage": {"output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"},
    "init": {
        *("cwd", "session_id", "tools", "mcp_servers", "model", "permissionMode", "skills"),
        *("slash_commands", "agents", "plugins", "output_style", "claude_code_version"),
    },
    "assistant": {"message", "parent_tool_use_id", "session_id", "uuid"},
    "user": {"message", "parent_tool_use_id", "tool_use_result", "isSynthetic"},
    "message": {"role", "model", "content"},
    "stream_event": {"event", "parent_tool_use_id"},
}

# Progress reports that print mode makes from state that a plugin cannot see.
UNSEEN = {
    *("background_tasks_changed", "hook_progress", "task_progress", "task_updated"),
    *("thinking_tokens", "tool_progress", "notification", "session_title_changed", "ui_invalidate"),
}

# In `system/init`, each mode lists what is true of itself.
ONLY_IN_ONE_MODE = {
    # Claude Code's own subagents differ by mode.
    "agents": {"claude", "claude-code-guide"},
    # These open a panel or save a setting in interactive mode, so we refuse them.
    "slash_commands": {
        *("agents", "auto-mode-setup", "autocompact", "color", "config", "effort", "fast"),
        *("focus", "heapdump", "mcp", "model", "output-style", "reload-plugins", "usage"),
        *("__remote-workflow", "workflow-launch-exec"),
    },
}

# Texts that Claude Code words differently in the two modes, or that we word ourselves.
REWORDED = [
    r"Command running in background with ID.*",  # interactive mode adds advice
    r"Permission to use \w+ denied by plugins? [\w, -]+: ",  # in auto mode, or managed policy
    r"\. \w+ is disabled for this session, in subagents as well as here\.",  # we only hide it
    r"\n\nOriginal prompt: go",  # not quoted when a hook blocks a prompt that was swapped in
    r"(?<=does not match required schema: ).*",  # our validator is not print mode's
    r"(?s)\[structured-output-enforce\].*|Stop hook feedback:\nYour answer counts.*",  # ours
]
