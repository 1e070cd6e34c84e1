"""Situations in which a value can show its effect. A case joins one to a value with `|`."""

from support import mcp_server

from claude_tmux.testing import Failure, Reply, ToolUse
from sweep.case import PROBE, READ, WRITE, Case, allow, bash, does, env, flags, markdown

# fmt: off
ID = "11111111-1111-4111-8111-111111111111"
TEXT = Case(output=())
GIT = Case(before=("git init -q -b main . && git add . "
                   "&& git -c user.name=a -c user.email=a@example.invalid commit -qm first",))
EARLIER = Case(before=(f"claude -p EARLIER --session-id {ID}",))
RESUMED = EARLIER | flags("--resume", ID)
LAB = mcp_server.config()
ECHO = ToolUse("mcp__lab__echo", {"text": "hi " * 100})
MCP = does(ECHO, files={".mcp.json": LAB}) | allow("mcp__lab")
SLOW_MCP = MCP | Case(files={".mcp.json": {"mcpServers": {"lab": {"args": ["1.5"]}}}})
BYPASS = env(IS_SANDBOX="1") | flags("--dangerously-skip-permissions")
AUTO = does(bash("touch made"), PROBE, args=("--permission-mode", "auto"))
PLAN = does(bash("touch made"), WRITE, args=("--permission-mode", "plan"))
WRITES = allow("Write", "Edit")
EDITS = WRITES | does(READ, ToolUse("Edit", {"file_path": "notes.txt", "old_string": "note",
                                             "new_string": "word"}))
FULL = does(PROBE, PROBE, Reply(PROBE, input_tokens=150_000))  # too much for a small window
OVERLOADED = does(*[Failure(529, headers={"retry-after": "0"})] * 4)
BLOCKED = does(Reply("No.", stop_reason="refusal"))
HELPER = Case(files={".claude/agents/helper.md":
                     markdown("You help.", name="helper", description="Helps")})
OTEL = env(CLAUDE_CODE_ENABLE_TELEMETRY="1", OTEL_METRICS_EXPORTER="otlp",
           OTEL_LOGS_EXPORTER="otlp", OTEL_EXPORTER_OTLP_PROTOCOL="http/json",
           OTEL_EXPORTER_OTLP_ENDPOINT="<collector>")
TRACES = OTEL | env(CLAUDE_CODE_ENHANCED_TELEMETRY_BETA="1", OTEL_TRACES_EXPORTER="otlp")
VERTEX = env(CLAUDE_CODE_USE_VERTEX="1", CLAUDE_CODE_SKIP_VERTEX_AUTH="1",
             ANTHROPIC_VERTEX_BASE_URL="<api>/v1", ANTHROPIC_VERTEX_PROJECT_ID="sweep",
             CLOUD_ML_REGION="global", ANTHROPIC_API_KEY=None)
SUBSCRIPTION = env(ANTHROPIC_API_KEY=None, CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-dummy")
MARKET = Case(files={
    "../market/.claude-plugin/marketplace.json": {
        "name": "market", "owner": {"name": "a"}, "plugins": [{"name": "kit", "source": "./kit"}]},
    "../market/kit/.claude-plugin/plugin.json": {"name": "kit", "version": "1.0.0"},
    "../market/kit/skills/wave/SKILL.md": markdown("Wave", description="Waves"),
})
KNOWN_MARKET = MARKET | Case(settings={
    "extraKnownMarketplaces": {"market": {"source": {"source": "directory",
                                                     "path": "<root>/market"}}},
    "enabledPlugins": {"kit@market": True}})
INSTALLED = MARKET | Case(before=("claude plugin marketplace add <root>/market",
                                  "claude plugin install kit@market"))
# fmt: on


def hook(event, command=None, matcher="", **handler):
    """Settings with one hook. By default, it records its input."""
    if "type" not in handler:
        handler = {"type": "command", "command": command or f"record {event}", **handler}
    return Case(settings={"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}})
