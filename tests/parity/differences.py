"""How our output may differ from print mode's. Anything else fails the parity suite.

Each message and field that print mode prints, we must print too, and with the same value, unless it
is listed here. A field is named by its path, after the message's subtype or type.
"""

# Fields whose values differ between any two runs.
VARYING = {
    *("uuid", "session_id", "duration_ms", "duration_api_ms", "hook_id", "totalDurationMs"),
    *("timestamp", "written_at", "ttft_ms", "start_time", "end_time", "pre_tokens", "post_tokens"),
    "id",  # of a response: the relay does not see it, so ours only groups the blocks
    "output_file",  # of a task: Claude Code names it only for one in the background
}

_USAGE = r"(result|assistant\.message|stream_event\.event(\.message)?)\.usage"

# Paths that we leave out, and why no supported surface gives them.
# fmt: off
LEFT_OUT = {
    r"assistant\.request_id":
        "Only the transcript has it, a tenth of a second after the response",
    r"result\.(ttft_stream_ms|time_to_request_ms|first_content_frame_ms|request_sent_wall_ms)"
    r"|(assistant|stream_event)\.thinking_(duration_ms|display)":
        "They describe the HTTP exchange, which no plugin sees",
    r"(result|init)\.fast_mode_\w+|init\.(view_mode|effort|terminal_slash_commands|betas)"
    r"|init\.(mcp_servers\.source|plugin_errors)|result\.queued_turn_count":
        "No plugin call reads this state",
    r"init\.capabilities": "It lists the requests that print mode serves, which are not ours",
    r"result\.modelUsage\.[^.]+\.(canonicalModel|provider|costBasis)":
        "Neither a plugin nor the transcript is told how a model is priced",
    r"result\.modelUsage\.[^.]+\.(contextWindow|maxOutputTokens)$(?<!opus-5-6.contextWindow)"
    r"(?<!opus-5-6.maxOutputTokens)":
        "We learn these of the main loop's model only",
    r"result\.modelUsage\.[^.]+\.thinkingTokens": "Claude Code writes it only as it exits",
    r"task_\w+\.(run_id|spawn_depth)|task_notification\.(duration_ms|report_message_uuids)"
    r"|background_tasks_changed\.tasks\.(run_id|subagent_type)|result\.origin\.(producer|runId)":
        "A plugin is told of a task's start and end, but not of Claude Code's own record of it",
    r"permission_denied\.decision_reason(_type)?":
        "A plugin gets the check's verdict and its sentence, but not the kind of reason",
    r"hook_response\.exit_code": "A plugin sees all of an event's hooks as one",
    r"result\.(subagent_stats|safety_stops|tool_calls|model_usage_since_last_result)"
    r"|result\.(begun_message_ids|earlier_results|prompt_ending|local_command)"
    r"|result\.first_request_\w+|status\.compact_output_chars|stream_event\.owed_rows"
    r"|init\.(analytics_disabled|product_feedback_disabled|served_by_anthropic|sandbox_enabled"
    r"|memory_paths|original_cwd|additional_directories|messaging_socket_path"
    r"|per_turn_effort_active|ultrathink_\w+)"
    r"|assistant\.(tool_use_meta|local_command_\w+)|user\.(tool_result_meta|hook_feedback)"
    r"|user\.local_command_run"
    r"|stream_event\.api_message_id|informational\.(prompt_\w+|isMeta|timestamp)":
        "The SDKs' types do not have it, so it is Claude Code's own, and no plugin is told",
}

# Paths that are there, since clients need them, but hold another value, and why.
OTHERWISE = {
    rf"{_USAGE}\.(output_tokens_details|service_tier|inference_geo|iterations|speed)":
        "A plugin gets only the counts, so these are null",
    r"assistant\.message\.usage\.output_tokens":
        "Ours is the response's total, where print mode has the first count",
    r"stream_event\.event\.message\.usage\.\w+_tokens":
        "Not known yet, so zero: `message_delta` has the totals",
    r"api_retry\.retry_delay_ms": "Only the screen shows it, so it is null",
    r"task_progress\.(description|usage\.total_tokens)":
        "Print mode words the tool's activity, and estimates the tokens",
    r"hook_response\.std(out|err)": "A plugin gets what a hook's output means, and not its bytes",
}

# Fields that we have and print mode does not: the rest of the API's own types, which SDKs expect.
ADDED = (
    rf"{_USAGE}\.\w+|assistant\.message\.(container|diagnostics|stop_details|context_management)"
    r"|\w+\.written_at|compact_boundary\.content"
    r"|compact_boundary\.compact_metadata\.pre_compact_\w+"
)

# Messages that we leave out.
UNSEEN = {
    "thinking_tokens": "An estimate that Claude Code makes for its own display",
    "hook_progress": "A plugin sees a hook only once it has ended",
    "tool_progress": "A plugin sees a tool only once it has ended",
    "notification": "A toast, which interactive mode draws and tells no plugin of",
    "session_title_changed": "No plugin event has the title",
    "ui_invalidate": "For clients that draw plugins' panes",
    "command_lifecycle": "The SDKs' types do not have it; `user_message_uuid` does its work",
}
# fmt: on

# These come from a queue of their own, so only their order among themselves is fixed.
UNORDERED = ("stream_event", "task_progress", "task_updated", "background_tasks_changed")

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

# The scenarios that are neither the same nor refused when plugins are off, and why.
WITH_PLUGINS_OFF = {
    "No hook is told why a command needs approval": ("denied command",),
    "Claude Code takes it out of a prompt on stdin": ("byte order mark",),
    "Nothing sees the prompt cut down before the request": ("prompt that does not fit",),
    "A notice that only print mode gives": ("plan approval", "plan with bypass on offer"),
    "A fork goes to the background": ("forked skill", "forked skill by the model"),
    "The cost by model is written only at the exit": ("background shell as a stream",),
    "Nothing says beforehand that an agent has one": ("initial prompt alone",),
}
