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
    (r"skill (context|agent)", r"^. request sub (tool |header.x-claude-code-agent-id)|forked-skill"
                               r"|^- request sub system message.text = Cron",
     "Interactive mode forks a skill in the background, with a background agent's tools"),
    ("NONSTREAMING_FALLBACK", r"stdout result (modelUsage|total_cost)",
     "Claude Code counts the request that was cut in one mode only"),
    ("managed statusLine", r"ran/statusLine",
     "A policy outranks the setting with which we turn the status line off"),
    ("managed env", r"^. (request main|stdout result (modelUsage|total_cost))",
     "A policy outranks the variable with which we turn prompt suggestions off"),

    ("", r'(Agent\S*description|system.text) = .*(\bfork|a new Agent call starts fresh)'
         r"|Agent\S*description = (When using the Agent tool|Reasoning effort)"
         r"|system.text =  - (For broad codebase|Use the Agent tool with)",
     "Interactive mode offers forks only in place of foreground agents, so we offer none"),
    ("for a fork|FORK_SUBAGENT", r"", "The same"),
    ("modelOverrides|SIMPLE_SYSTEM|ADAPTIVE|LEGACY_MODEL", r"tool Agent.description",
     "The same, in the longer description that some models get"),
    ("", r"^\+ request aside |^- stdout init skills = schedule",
     "With a subscription or a cloud provider, interactive mode checks its access with one token"),
    ("managed", r"stdout (result num_turns|user (count|isSynthetic|message))",
     "Under a policy, no plugin is shown the text of a skill"),
    ("ultrathink", r'keyword "ultrathink"',
     "The keyword counts only in the prompt box, where it would raise the effort as well"),
    ("allowedDomains", r"deny network-outbound", "Claude Code words this refusal by mode"),
    ("subagent background|FORK_SUB|STALL|EXIT_AFTER",
     r"stdout result (modelUsage|total_cost|permission_denials)|to (use Write|write to)",
     "Print mode holds a result until background agents end, and words their denials itself"),
    ("skill disallowed-tools", r"Bash|permission_denie|permission_denials|tools|ambient context",
     "Interactive mode takes a skill's disallowed tools away, where print mode denies them"),
    ("skill (model|paths|disallowed-tools) as the prompt", r"^. (request main|stdout init model)",
     "Claude Code builds the first request of a command differently by mode"),
    ("main agent isolation", r"^\+ request main user", "Only interactive mode adds git's status"),
    ("sessionTitle", r"custom-title.json", "Only print mode writes this file"),
    ("RESUME_(INTERRUPTED_TURN|PROMPT)$", r"^. (stdout|request main|file home/.claude/proj)",
     "Interactive mode finishes the interrupted turn before it takes our prompt"),
    ("PermissionRequest interrupt|updatedMCPToolOutput",
     r"^. stdout (result errors|user tool_use_r)",
     "Print mode makes these fields from state that a plugin cannot see"),
    ("handler agent", r"stdout result (modelUsage|total_cost)",
     "Claude Code counts the hook's last response before or after it is cut short"),

    # What a plugin cannot see or do.
    ("", r"^- stdout informational",
     "A plugin is not shown the text of a hook's systemMessage, nor of notices at the start"),
    ("", r"^- stdout init agents = ", "A plugin sees agents only as they are offered to the model"),
    ("skillOverrides|user-invocable|plugin commands", r"^. stdout init (skills|slash_commands)",
     "The list of commands does not say which are hidden, or are skills"),
    ("settings: env|MAX_OUTPUT_TOKENS", r"modelUsage\S*\.maxOutputTokens",
     "We see the limit that a request had, where print mode names the model's usual one"),
    ("UserPromptExpansion", r"^\+ stdout assistant ",
     "A plugin cannot tell a blocked command's text from its output"),
    ("asyncRewake|initialUserMessage", r"^. request main (system|user) message",
     "The model gets the same words as a notification, or as a message in mid-turn"),
    ("SessionEnd exit 2", r"^- stderr = SessionEnd hook", "Only print mode writes this warning"),
    ("autoMode|defaultMode auto|skipAuto|plan", r"rule_roots.flagSettings",
     "Our settings file is in the run's folder"),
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
    ("Setup|APPEND_SUBAGENT", "", "Interactive mode ignores these flags, so we refuse them"),
    ("forceLogin|failIfUnavailable|CEILING", r"^. stderr",
     "The same cause, in interactive mode's words or ours"),
    ("failIfUnavailable", r"^. stdout", "A Claude Code that would not start gives no result"),
    ("CEILING", r"^. stdout (result (modelUsage|total_cost)|task_notification)",
     "The result is out before we stop the agents"),
    ("", r"^\+ stderr = claude-tmux: We're changing auto mode",
     "Print mode has this notice in its stream"),
    ("SHELL_PREFIX", r"ran/wrap line count", "It wraps the empty command of our status line too"),
    ("settings: verbose", r"^. stdout = '\[",
     "Both print the array, whose fields are compared elsewhere"),
    ("", r"ran/env content = (CLAUDE_TMUX_|CLAUDE_AX_SCREEN_READER"
         r"|DISABLE_(AUTOUPDATER|COST_WARNINGS|INSTALLATION_CHECKS)"
         r"|CLAUDE_CODE_(AUTO_CONNECT_IDE|DEBUG_LOG_LEVEL|EXPERIMENTAL_AGENT_TEAMS|FORK_SUBAGENT"
         r"|DISABLE_(SHIP|AGENT_VIEW|FEEDBACK_SURVEY|FILE_CHECKPOINTING|TERMINAL_TITLE)|NO_FLICKER"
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
