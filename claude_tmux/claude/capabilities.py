"""What each feature needs of a driver. Refusals come from this table, as does the manual's."""

from __future__ import annotations

from claude_tmux.config import Config
from claude_tmux.errors import UsageError
from claude_tmux.flags import BY_FIELD

PLUGIN = "plugin"  # our relay loads
HOOK_EVENTS = "hook events"  # and managed policy does not keep the settings hooks' events from it

NEEDS = {
    "max_turns": PLUGIN,
    "max_budget_usd": PLUGIN,
    "include_partial_messages": PLUGIN,
    "forward_subagent_text": PLUGIN,
    "no_session_persistence": PLUGIN,
    "mcp_config": PLUGIN,  # or nothing makes the first request wait for its servers
    "worktree": PLUGIN,
    "ask": PLUGIN,
    "keep": PLUGIN,
    "wait_on_limit": PLUGIN,
    "streams_input": PLUGIN,
    "resume_session_at": PLUGIN,
    "resume_drops_turn": PLUGIN,
    "skills": PLUGIN,
    "json_schema": HOOK_EVENTS,
    "include_hook_events": HOOK_EVENTS,
    "permission_prompt_tool_name": HOOK_EVENTS,
    "hooks": HOOK_EVENTS,
}
_NOT_FLAGS = {
    "streams_input": "streaming input",
    "hooks": "a hook callback",
    "skills": "a list of skills",
}


def without_plugin(why: str) -> dict[str, str]:
    """What a driver lacks, each with the end of a sentence that says why."""
    return dict.fromkeys((PLUGIN, HOOK_EVENTS), f"our plugin, which cannot load under {why}")


UNDER_MANAGED_POLICY = {
    HOOK_EVENTS: "events that managed settings, or a Team or Enterprise account, keep from plugins"
}


def check(config: Config, lacks: dict[str, str]) -> None:
    for field, needed in NEEDS.items():
        is_used = (
            config.skills is not None
            if field == "skills"
            else getattr(config, field, field in config.others)
        )
        if needed in lacks and is_used:
            raise refusal(_NOT_FLAGS.get(field) or BY_FIELD[field].name, lacks, needed)


def refusal(what: str, lacks: dict[str, str], needed: str = PLUGIN) -> UsageError:
    return UsageError(f"{what} needs {lacks[needed]}: use `claude -p`")
