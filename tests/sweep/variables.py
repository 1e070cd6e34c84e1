"""Every environment variable. To keep the tables short, `~` stands for `CLAUDE_CODE_`."""

from claude_tmux.testing import Cut, Failure, Pause, Reply, ToolUse
from sweep import situations as s
from sweep.case import PLAIN, PROBE, READ, Case, agent, allow, bash, does, env, flags

# fmt: off
SLEEPS = does(bash("sleep 2", timeout=1000), bash("sleep 1")) | allow("Bash(sleep*)")
SLOW_AGENT = does(agent(run_in_background=True), subscript=(Reply(Pause(3), "Late."),))
GLOB = s.GIT | does(ToolUse("Glob", {"pattern": "**/*"}), args=("--tools", "Glob"),
                    files={".gitignore": "notes.txt"})
NESTED = Case(subscript=(agent(),))
TASKS = does(ToolUse("TaskCreate", {"subject": "a", "description": "b"}),
             env={"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"})
INTERRUPTED = s.RESUMED | Case(before=(
    f"""sed -i '/"type":"assistant"/,$d' ~/.claude/projects/*/{s.ID}.jsonl""",))
RESUMES = INTERRUPTED | env(CLAUDE_CODE_RESUME_INTERRUPTED_TURN="1")
WRONG_SHAPE = does(
    *[lambda request: ToolUse(next(t for t in request.tools if "Structured" in t), {})] * 3,
    output=(), args=("--json-schema", '{"type": "object", "required": ["a"]}'))
NO_KEY = env(ANTHROPIC_API_KEY=None)
FOUNDRY = NO_KEY | env(CLAUDE_CODE_USE_FOUNDRY="1", ANTHROPIC_FOUNDRY_BASE_URL="<api>")


def model(name):
    return flags("--model", name)


# Name: value, or (value, situation).
ALONE = {
    "ANTHROPIC_API_KEY": "sk-ant-dummy-that-nobody-has-approved",
    "ANTHROPIC_AUTH_TOKEN": ("dummy", NO_KEY),
    "ANTHROPIC_BASE_URL": "<api>/",
    "ANTHROPIC_BETAS": "sweep-beta",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Sweep: yes",
    "ANTHROPIC_DEFAULT_FABLE_MODEL": ("my-fable", model("fable")),
    "ANTHROPIC_DEFAULT_HAIKU_MODEL": ("my-haiku", model("haiku")),
    "ANTHROPIC_DEFAULT_MODEL": "sonnet",
    "ANTHROPIC_DEFAULT_OPUS_MODEL": "my-opus",
    "ANTHROPIC_DEFAULT_SONNET_MODEL": ("my-sonnet", model("sonnet")),
    "ANTHROPIC_FOUNDRY_API_KEY": ("dummy", FOUNDRY),
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN": ("dummy", FOUNDRY),
    "ANTHROPIC_MODEL": "claude-opus-4-1",
    "API_TIMEOUT_MS": ("300", does(Reply(Pause(1), "Late."))),
    "BASH_DEFAULT_TIMEOUT_MS": ("300", SLEEPS),
    "BASH_MAX_OUTPUT_LENGTH": ("100", does(bash("seq 100"))),
    "BASH_MAX_TIMEOUT_MS": "700000",
    "CLAUDECODE": "1",
    "CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS": "1",
    "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": ("500", SLOW_AGENT),
    "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": ("10", s.FULL),
    "CLAUDE_AUTO_BACKGROUND_TASKS": "1",
    "CLAUDE_AX_SCREEN_READER": "1",
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": ("1", does(bash("cd .claude"), bash("pwd"))),
    "CLAUDE_CONFIG_DIR": ("<root>/home/config", Case(before=(
        "cp -r ~/.claude ~/config; cp ~/.claude.json ~/config",))),
    "CLAUDE_ENV_FILE": ("<root>/script", Case(files={"../script": "export WORD=word"})),
    "~ACCESSIBILITY": "1",
    "~ADDITIONAL_DIRECTORIES_CLAUDE_MD": ("1", Case(args=("--add-dir", "<root>/more"),
                                                    files={"../more/CLAUDE.md": "More."})),
    "~ALWAYS_ENABLE_EFFORT": ("1", model("mine")),
    "~ATTRIBUTION_HEADER": "0",
    "~AUTO_COMPACT_WINDOW": ("100000", s.FULL),
    "~CHILD_SESSION": "1",
    "~DEBUG_LOGS_DIR": ("<root>/home/log", flags("--debug")),
    "~DEBUG_LOG_LEVEL": ("error", flags("--debug-file", "<root>/home/log")),
    "~DISABLE_1M_CONTEXT": "1",
    "~DISABLE_ADAPTIVE_THINKING": ("1", model("claude-opus-4-6")),
    "~DISABLE_ATTACHMENTS": ("1", Case(prompt="read @notes.txt")),
    "~DISABLE_AUTO_MEMORY": "1",
    "~DISABLE_BACKGROUND_TASKS": "1",
    "~DISABLE_BUNDLED_SKILLS": "1",
    "~DISABLE_CLAUDE_MDS": "1",
    "~DISABLE_CRON": "1",
    "~DISABLE_EXPERIMENTAL_BETAS": "1",
    "~DISABLE_EXPLORE_PLAN_AGENTS": "1",
    "~DISABLE_GIT_INSTRUCTIONS": ("1", s.GIT),
    "~DISABLE_LEGACY_MODEL_REMAP": ("1", model("claude-opus-4-1")),
    "~DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "~DISABLE_NONSTREAMING_FALLBACK": ("1", does(Reply(Cut("Half")))),
    "~DISABLE_THINKING": "1",
    "~DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT": ("1", model("mine") | s.FULL),
    "~DISABLE_WORKFLOWS": "1",
    "~EFFORT_LEVEL": "low",
    "~ENABLE_APPEND_SUBAGENT_PROMPT": ("1", flags("--append-subagent-system-prompt", "Be kind.")),
    "~ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
    "~ENABLE_GATEWAY_MODEL_DISCOVERY": "1",
    "~ENABLE_PROMPT_SUGGESTION": "true",
    "~ENABLE_TASKS": ("0", TASKS),
    "~ENABLE_TELEMETRY": ("1", s.OTEL),
    "~ENABLE_TODO_TOOLS": ("1", TASKS),
    "~EXIT_AFTER_STOP_DELAY": ("100", SLOW_AGENT),
    "~EXPERIMENTAL_AGENT_TEAMS": "1",
    "~EXTRA_BODY": '{"sweep": true}',
    "~FILE_READ_MAX_OUTPUT_TOKENS": ("10", does(READ, files={"notes.txt": "word\n" * 500})),
    "~FORK_SUBAGENT": "1",
    "~FORWARD_SUBAGENT_TEXT": "1",
    "~GLOB_HIDDEN": ("false", GLOB | does(ToolUse("Glob", {"pattern": "**/*ignore"}))),
    "~GLOB_NO_IGNORE": ("false", GLOB | does(ToolUse("Glob", {"pattern": "*.txt"}))),
    "~MAX_CONCURRENT_SUBAGENTS": ("1", NESTED),
    "~MAX_CONTEXT_TOKENS": ("100000", model("mine") | s.FULL),
    "~MAX_OUTPUT_TOKENS": "999",
    "~MAX_RETRIES": ("1", s.OVERLOADED),
    "~MAX_SUBAGENT_SPAWN_DEPTH": ("1", NESTED),
    "~MAX_TURNS": ("1", does(PROBE, PROBE)),
    "~MAX_WEB_SEARCHES_PER_SESSION": ("1", allow("WebSearch") | does(
        *[ToolUse("WebSearch", {"query": "news"})] * 2)),
    "~MCP_ALLOWLIST_ENV": ("1", s.MCP),
    "~NEW_INIT": ("1", Case(prompt="/init")),
    "~NO_FLICKER": "1",
    "~OAUTH_TOKEN": ("sk-ant-oat01-dummy", NO_KEY),
    "~PERFORCE_MODE": ("1", s.EDITS | Case(before=("chmod a-w notes.txt",))),
    "~PLUGIN_CACHE_DIR": ("<root>/home/plugins", s.INSTALLED),
    "~PLUGIN_SEED_DIR": ("<root>/seed", s.INSTALLED | Case(before=(
        "mv ~/.claude/plugins <root>/seed",))),
    "~PRINT_BG_WAIT_CEILING_MS": ("500", SLOW_AGENT | Case(subscript=(Reply(Pause(9), "Late."),))),
    "~PROJECT_DIR_NAME": ("named", Case(env={"CLAUDE_CONFIG_DIR": "<root>/home/.claude"},
                                        before=("cp ~/.claude.json ~/.claude",))),
    "~PROPAGATE_TRACEPARENT": ("1", s.TRACES),
    "~PROVIDER_MANAGED_BY_HOST": "1",
    "~RESUME_INTERRUPTED_TURN": ("1", INTERRUPTED),
    "~RESUME_INTERRUPTED_TURN_MAX_AGE_MS": ("1", RESUMES),
    "~RESUME_PROMPT": ("Carry on.", RESUMES),
    "~RETRY_WATCHDOG": ("1", does(Failure(529, headers={"retry-after": "0"}))),
    "~SAFE_MODE": ("1", s.TEXT),
    "~SESSIONEND_HOOKS_TIMEOUT_MS": ("5000", s.hook("SessionEnd", "sleep 2; mark end")),
    "~SESSION_ID": s.ID,
    "~SHELL": "/bin/sh",
    "~SHELL_PREFIX": ("<root>/bin/wrap", Case(files={
        "../bin/wrap": '#!/bin/sh\necho | record wrap; exec bash -c "$1"'})),
    "~SIMPLE": ("1", s.TEXT),
    "~SIMPLE_SYSTEM_PROMPT": "0",
    "~SKIP_FOUNDRY_AUTH": ("1", FOUNDRY),
    "~SKIP_PROMPT_HISTORY": "1",
    "~STOP_HOOK_BLOCK_CAP": ("2", s.hook("Stop", "echo again >&2; exit 2")),
    "~SUBAGENT_MODEL": "haiku",
    "~SUBPROCESS_ENV_SCRUB": "1",
    "~SYNC_PLUGIN_INSTALL": ("1", s.KNOWN_MARKET),
    "~SYNC_SKILLS": ("1", s.SUBSCRIPTION),
    "~TASK_LIST_ID": ("shared", TASKS),
    "~TMPDIR": "<root>/tmp/other",
    "~USE_ANTHROPIC_AWS": ("1", NO_KEY | env(
        ANTHROPIC_AWS_BASE_URL="<api>", ANTHROPIC_AWS_API_KEY="dummy", AWS_REGION="us-east-1",
        ANTHROPIC_AWS_WORKSPACE_ID="sweep", CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH="1")),
    "~USE_MANTLE": ("1", NO_KEY | env(ANTHROPIC_BEDROCK_MANTLE_BASE_URL="<api>",
                                      CLAUDE_CODE_SKIP_MANTLE_AUTH="1", AWS_REGION="us-east-1")),
    "~USE_POWERSHELL_TOOL": "1",
    "~USE_VERTEX": ("1", s.VERTEX),
    "DEBUG": "1",
    "DISABLE_AUTO_COMPACT": ("1", s.FULL | flags("--autocompact", "100000")),
    "DISABLE_COMPACT": ("1", s.RESUMED | s.TEXT | Case(prompt="/compact")),
    "DISABLE_GROWTHBOOK": "1",
    "DISABLE_INTERLEAVED_THINKING": "1",
    "DISABLE_PROMPT_CACHING": "1",
    "DISABLE_PROMPT_CACHING_OPUS": "1",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "ENABLE_PROMPT_CACHING_1H": "1",
    "ENABLE_TOOL_SEARCH": ("true", s.MCP),
    "FALLBACK_FOR_ALL_PRIMARY_MODELS": ("1", s.OVERLOADED | model("sonnet")),
    "FORCE_PROMPT_CACHING_5M": ("1", s.SUBSCRIPTION),
    "HTTP_PROXY": "<collector>",
    "IS_DEMO": "1",
    "MAX_MCP_OUTPUT_TOKENS": ("10", s.MCP),
    "MAX_STRUCTURED_OUTPUT_RETRIES": ("2", WRONG_SHAPE),
    "MAX_THINKING_TOKENS": "0",
    "MCP_CONNECTION_NONBLOCKING": ("0", s.SLOW_MCP),
    "MCP_CONNECT_TIMEOUT_MS": ("100", s.SLOW_MCP | env(MCP_CONNECTION_NONBLOCKING="0")),
    "MCP_SDK_GENERATION": ("v2", s.MCP),
    "MCP_TIMEOUT": ("300", s.SLOW_MCP),
    "OTEL_LOG_RAW_API_BODIES": ("1", s.OTEL),
    "SLASH_COMMAND_TOOL_CHAR_BUDGET": "100",
}

# Variables that go together, as name=value or as a name whose value is 1: (situation, words).
TOGETHER = {
    "of the display": (PLAIN, """
        CLAUDE_AFK_COUNTDOWN_MS CLAUDE_AFK_TIMEOUT_MS CLAUDE_AX_PREPARK_MS
        CLAUDE_AX_STARTUP_QUIET_MS CLAUDE_CLIENT_PRESENCE_FILE=<root>/present
        ~ALT_SCREEN_FULL_REPAINT ~BS_AS_CTRL_BACKSPACE ~DISABLE_ALTERNATE_SCREEN ~DISABLE_MOUSE
        ~DISABLE_MOUSE_CLICKS ~DISABLE_NOTIFICATION_PRESENCE_CHECK ~DISABLE_TERMINAL_TITLE
        ~DISABLE_VIRTUAL_SCROLL ~ENABLE_AWAY_SUMMARY ~FORCE_STRIKETHROUGH ~FORCE_SYNC_OUTPUT
        ~HIDE_CWD ~NATIVE_CURSOR ~SCROLL_SPEED=5 ~SYNTAX_HIGHLIGHT=false ~TMUX_TRUECOLOR
        FORCE_HYPERLINK ~DISABLE_FEEDBACK_SURVEY ~ENABLE_FEEDBACK_SURVEY_FOR_OTEL"""),
    "of the model picker": (PLAIN, " ".join(
        f"ANTHROPIC_{each}_{field}"
        for each in ("CUSTOM_MODEL_OPTION", *(f"DEFAULT_{family}_MODEL" for family in
                                              ("FABLE", "HAIKU", "OPUS", "SONNET")))
        for field in ("NAME=Mine", "DESCRIPTION=Mine", "SUPPORTED_CAPABILITIES=effort"))
        + " ANTHROPIC_CUSTOM_MODEL_OPTION=mine ANTHROPIC_SMALL_FAST_MODEL=small"),
    "that turn features off": (PLAIN, """
        ~ARTIFACT_AUTO_OPEN=0 ~DISABLE_ADMIN_ENV_UNION ~DISABLE_ADVISOR_TOOL ~DISABLE_AGENT_VIEW
        ~DISABLE_ARTIFACT ~DISABLE_BG_EXIT_HANDOFF ~DISABLE_BG_SHELL_PRESSURE_REAP
        ~DISABLE_FAST_MODE ~DISABLE_FILE_CHECKPOINTING ~DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL
        ~DISABLE_PERMISSION_PROMPT_NOTIFY_HOOKS ~DISABLE_POLICY_SKILLS CLAUDE_DISABLE_ADOPT
        DISABLE_AUTOUPDATER DISABLE_COST_WARNINGS DISABLE_DOCTOR_COMMAND DISABLE_ERROR_REPORTING
        DISABLE_EXTRA_USAGE_COMMAND DISABLE_FEEDBACK_COMMAND DISABLE_INSTALLATION_CHECKS
        DISABLE_INSTALL_GITHUB_APP_COMMAND DISABLE_LOGIN_COMMAND DISABLE_LOGOUT_COMMAND
        DISABLE_PROMPT_CACHING_FABLE DISABLE_PROMPT_CACHING_HAIKU DISABLE_PROMPT_CACHING_SONNET
        DISABLE_UPDATES DISABLE_UPGRADE_COMMAND ENABLE_CLAUDEAI_MCP_SERVERS=false
        ~IDE_SKIP_AUTO_INSTALL ~IDE_SKIP_VALID_CHECK USE_BUILTIN_RIPGREP=0"""),
    "that turn features on": (s.INSTALLED, """
        CCR_FORCE_BUNDLE CLAUDE_AGENT_SDK_MCP_NO_PREFIX ~ARTIFACT_COMMENTS
        ~ARTIFACT_COMMENTS_AUTOREACT ~AUTO_CONNECT_IDE=true ~IDE_HOST_OVERRIDE=127.0.0.1
        ~ENABLE_BACKGROUND_PLUGIN_REFRESH ~FORCE_SESSION_PERSISTENCE ~PACKAGE_MANAGER_AUTO_UPDATE
        ~PLUGIN_KEEP_MARKETPLACE_ON_FAILURE ~PLUGIN_PREFER_HTTPS ~PROCESS_WRAPPER=/usr/bin/env
        ~PROXY_RESOLVES_HOSTS ~SKIP_FAST_MODE_NETWORK_ERRORS ~USE_NATIVE_FILE_SEARCH
        CLAUDE_REMOTE_CONTROL_SESSION_NAME_PREFIX=mine FORCE_AUTOUPDATE_PLUGINS
        ~CERT_STORE=bundled ~SKIP_FAST_MODE_ORG_CHECK"""),
    "that are limits out of reach": (PLAIN, """
        API_FORCE_IDLE_TIMEOUT CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS=60000 CLAUDE_ENABLE_BYTE_WATCHDOG
        CLAUDE_ENABLE_STREAM_WATCHDOG=0 CLAUDE_STREAM_IDLE_TIMEOUT_MS=400000
        CLAUDE_SUBAGENT_BG_SHELL_MAX_MS=9000 ~API_KEY_HELPER_TTL_MS=9000 ~GLOB_TIMEOUT_SECONDS=9
        ~GOAL_CHECKIN_MINUTES=9 ~MAX_TOOL_USE_CONCURRENCY ~PLUGIN_GIT_TIMEOUT_MS=9000
        ~SCRIPT_CAPS={"probe":9} ~SYNC_PLUGIN_INSTALL_TIMEOUT_MS=9000
        ~SYNC_SKILLS_INSTALL_TIMEOUT_MS=9000 ~SYNC_SKILLS_WAIT_TIMEOUT_MS=900
        ~TEAM_TEARDOWN_PARK_TIMEOUT_MS=9000 ~USER_DIALOG_TIMEOUT_MS=9000
        ~WEBFETCH_CACHE_TTL_MS=9000 ~WORKFLOW_PREFIX_STAGGER_MS=900 TASK_MAX_OUTPUT_LENGTH=9000"""),
    "that no longer do anything": (PLAIN, """
        ~CONNECT_TIMEOUT_MS ~ENABLE_AUTO_MODE ~ENABLE_OPUS_4_7_FAST_MODE ~MAX_SUBAGENTS_PER_SESSION
        ~OPUS_4_6_FAST_MODE_OVERRIDE"""),
    "of an outer Claude Code": (PLAIN, """
        CLAUDE_EFFORT=low CLAUDE_PID=99999999 ~BRIDGE_SESSION_ID=outer
        ~MESSAGING_SOCKET=<root>/none ~MESSAGING_TOKEN=outer ~REMOTE_SESSION_ID=outer"""),
    "of MCP": (s.MCP, """
        ~MCP_AUTO_BACKGROUND_MS=9000 ~MCP_TOOL_IDLE_TIMEOUT=9000 MCP_DISCOVERY_CACHE
        MCP_DISCOVERY_CACHE_MAX_STALE_S=9 MCP_DISCOVERY_CACHE_STRIKES=2 MCP_DISCOVERY_CACHE_TTL_S=9
        MCP_PROTOCOL_NEGOTIATION=auto MCP_REMOTE_SERVER_CONNECTION_BATCH_SIZE
        MCP_SERVER_CONNECTION_BATCH_SIZE MCP_TOOL_TIMEOUT=9000"""),
    "of OpenTelemetry": (s.TRACES, """
        ~OTEL_CONTENT_MAX_LENGTH=900 ~OTEL_DIAG_STDERR ~OTEL_FLUSH_TIMEOUT_MS=4000
        ~OTEL_HEADERS_HELPER_DEBOUNCE_MS=9000 ~OTEL_SHUTDOWN_TIMEOUT_MS=4000
        OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=900 OTEL_LOG_ASSISTANT_RESPONSES OTEL_LOG_TOOL_CONTENT
        OTEL_LOG_TOOL_DETAILS OTEL_LOG_USER_PROMPTS OTEL_METRICS_INCLUDE_ACCOUNT_UUID=false
        OTEL_METRICS_INCLUDE_ENTRYPOINT=true OTEL_METRICS_INCLUDE_RESOURCE_ATTRIBUTES=false
        OTEL_METRICS_INCLUDE_SESSION_ID=false OTEL_METRICS_INCLUDE_VERSION=true"""),
    "of Vertex regions": (s.VERTEX, " ".join(
        f"VERTEX_REGION_CLAUDE_{name}=us-east5" for name in (
            "3_5_HAIKU", "3_5_SONNET", "3_7_SONNET", "4_0_OPUS", "4_0_SONNET", "4_1_OPUS",
            "4_5_OPUS", "4_5_SONNET", "4_6_OPUS", "4_6_SONNET", "4_7_OPUS", "4_8_OPUS", "5_OPUS",
            "5_SONNET", "FABLE_5", "HAIKU_4_5"))),
}

NOT_RUN = {
    "The stand-in does not speak Bedrock's protocol": """
        ~USE_BEDROCK ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_BEDROCK_REGION_PREFIX
        ANTHROPIC_BEDROCK_SERVICE_TIER ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION
        AWS_BEARER_TOKEN_BEDROCK ~AWS_CHAIN_RESOLVE_TIMEOUT_MS ~DISABLE_BEDROCK_CONTENT_TYPE_GUARD
        ~SKIP_AWS_CRED_CACHE ~SKIP_BEDROCK_AUTH CLAUDE_ENABLE_BYTE_WATCHDOG_BEDROCK
        ENABLE_PROMPT_CACHING_1H_BEDROCK""",
    "Needs a real account or identity service": """
        ANTHROPIC_FEDERATION_RULE_ID ANTHROPIC_FOUNDRY_RESOURCE ANTHROPIC_ORGANIZATION_ID
        ANTHROPIC_PROFILE ANTHROPIC_WORKSPACE_ID ~OAUTH_REFRESH_TOKEN ~OAUTH_SCOPES
        MCP_CLIENT_SECRET MCP_OAUTH_CALLBACK_PORT""",
    "Acts only in the TLS handshake, and the stand-in has none": """
        ~CLIENT_CERT ~CLIENT_KEY ~CLIENT_KEY_PASSPHRASE ~DISABLE_MTLS_RELOAD_ON_STALE_CONNECTION""",
    "Only on Windows": "~GIT_BASH_PATH ~POWERSHELL_RESPECT_EXECUTION_POLICY",
    "Set by Anthropic's cloud, whose services it then expects": "~REMOTE",
    "Would change this machine's control groups": "~TOOL_MEMORY_LIMIT",
}
# fmt: on


def spelled(name):
    return name.replace("~", "CLAUDE_CODE_")


def _cases():
    for name, entry in ALONE.items():
        value, situation = entry if isinstance(entry, tuple) else (entry, PLAIN)
        yield spelled(name), situation | Case(env={spelled(name): value})
    for label, (situation, words) in TOGETHER.items():
        pairs = (word.partition("=") for word in words.split())
        yield label, situation | Case(env={spelled(name): value or "1" for name, _, value in pairs})


CASES = dict(_cases())
