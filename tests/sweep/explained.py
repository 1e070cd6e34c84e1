"""The differences that cannot be otherwise. Any other fails the sweep.

A difference is a fact after `-` if only print mode has it, or after `+` if only we have it.
"""

import re

# fmt: off
# (pattern for case ids, pattern for differences, reason)
EXPLAINED = [
    # What Claude Code does by mode.
    ("", r"(cc_)?entrypoint|ENTRYPOINT|SESSION_ATTENDED|header.user-agent|text_provenance",
     "We pass the entry point through untouched, so it is the interactive one"),
    ("", r"system.text = (You are (Claude Code|a Claude agent)| - If you need the user to run"
         r"|# Session-specific guidance)"
         r"|system message.text = (If you ask the user in| - Scratchpad directory)"
         r"|tool (Bash|PowerShell)\S* = .*(`run_in_background`|this command in the background)"
         r"|tool Monitor.description = The script runs"
         r"|thinking.display|anthropic-beta = (thinking-display|redact-thinking|fallback-credit)"
         r"|Command (running in background|did not complete within)",
     "Interactive mode has its own system prompt, advice, and display of thinking"),
    ("sandbox|SCRUB",
     r"message.text = (Filesystem: | - (If a clipboard|On Linux, each sandboxed))",
     "The sandbox's description has interactive advice, and protects our settings file too"),
    ("useAutoModeDuringPlan|plansDirectory|defaultMode plan",
     r"^. request main system message.text",
     "Plan mode's instructions differ by mode"),
    ("", r"(text = -|agents =) claude(-code-guide)?(:|$)",
     "Claude Code's own subagents differ by mode"),
    ("resuming|forking|RESUME_", r"text = (New agent types|The following agent types|This is ambi)"
                                 r"|system message.cache_control",
     "So resuming one of print mode's conversations tells the model of the change"),
    ("PermissionDenied", r"informational content = Starting ",
     "Claude Code words this notice about auto mode differently"),
    ("SessionStart", r"^\+ file home/ran/SessionStart content.model",
     "Only interactive mode gives this hook the model"),
    ("", r"^. file home/(.claude.json|.claude/(history.jsonl|backups|telemetry|cache)|.cache/dconf)"
         r"|^. file home/\S*(plugins/store/|/model-calls/)",
     "Claude Code's own housekeeping, which differs by mode and with timing"),
    (r"skill (context|agent)", r"^. request sub tool |forked-skill",
     "Interactive mode forks a skill in the background, with a background agent's tools"),
    ("managed statusLine", r"ran/statusLine",
     "A policy outranks the setting with which we turn the status line off"),
    ("managed env", r"^. (request main|stdout result (modelUsage|total_cost))",
     "A policy outranks the variable with which we turn prompt suggestions off"),

    # What a plugin cannot see or do.
    ("", r"^- stdout (init plugins.\w+ = (cc-plugin-|builtin)|init mcp_servers.source"
         r"|result modelUsage\S*\.(canonicalModel|contextWindow|costBasis|maxOutputTokens|provider)"
         r"|(status|commands_changed|command_lifecycle|plugin_install|rate_limit_event) count)",
     "Print mode makes these from state that a plugin cannot see"),
    ("SKIP_PROMPT_HISTORY", r"^- stdout result modelUsage",
     "With no transcript, Claude Code does not write its figures by model"),
    ("", r"^- stdout hook_(started|response) count",
     "We report hooks only with --include-hook-events"),
    ("", r"^- stderr = (\[claude-code:unrecognized_model\]|Using Claude with|⚠ Sandboxed)",
     "Only print mode writes these warnings"),
    ("UserPromptSubmit", r"^- stdout .* = Original prompt: ",
     "Claude Code does not quote a blocked prompt that was swapped in"),
    ("managed|failIfUnavailable",
     r"Claude requested permissions|This command requires approval|denied by plugins",
     "Under a policy we can deny only at the permission check, where the text names the plugin"),
    ("disableAllHooks|HooksOnly|Sideload|SAFE_MODE", r"Claude requested perm|in don't ask mode",
     "With no plugin, denials come from dontAsk mode"),
    ("STRUCTURED_OUTPUT", r"does not match required schema|tool StructuredOutput.description",
     "The tool for structured output and its validator are ours"),
    ("", r"otel event (plugin_loaded (count|has plugin.version)|tool_result has decision_)"
         r"|otel event tool_decision source",
     "The relay is a plugin: it is counted as one, and its decisions as a hook's"),

    # What we choose.
    ("", r"ran/env content = (CLAUDE_TMUX_|CLAUDE_AX_SCREEN_READER"
         r"|DISABLE_(AUTOUPDATER|COST_WARNINGS|INSTALLATION_CHECKS)"
         r"|CLAUDE_CODE_(AUTO_CONNECT_IDE|DEBUG_LOG_LEVEL|EXPERIMENTAL_AGENT_TEAMS|FORK_SUBAGENT"
         r"|DISABLE_(AGENT_VIEW|FEEDBACK_SURVEY|FILE_CHECKPOINTING|TERMINAL_TITLE)|NO_FLICKER"
         r"|ENABLE_(AWAY_SUMMARY|PROMPT_SUGGESTION)|PLUGIN_DIR_WATCH|RESUME_THRESHOLD|STARTER_))",
     "Tools inherit the variables with which we mark a run and turn interactive features off"),
    ("AGENT_TEAMS", r"^- request \w+ tool ",
     "We turn teams off, or a named agent would become a teammate"),
    ("scheduled tasks", r"CRON|Cron|\bloop\b",
     "Interactive mode would run the folder's tasks, so we turn cron off"),
    ("DEBUG", r"^- file home/\S*latest$",
     "We read the debug log, so it is written in the run's folder and copied"),
    ("ANTHROPIC_API_KEY$", "",
     "Interactive mode saves its answer about a new key, so that is the user's to give"),
]
# fmt: on


def unexplained(case_id, differences):
    patterns = [pattern for cases, pattern, _ in EXPLAINED if re.search(cases, case_id)]
    return {each for each in differences if not any(re.search(p, each) for p in patterns)}
