"""What each feature needs of a driver. Refusals come from this table, as does the manual's."""

from __future__ import annotations

from claude_tmux.config import Config
from claude_tmux.errors import UsageError
from claude_tmux.flags import BY_FIELD

PLUGIN = "plugin"  # our relay loads
HOOK_EVENTS = "hook events"  # and managed policy does not keep the settings hooks' events from it
HOOKS = "hooks"  # the relay loads, or else our ordinary hooks run
CALLBACKS = "callbacks"  # we hear the hooks' events, in either way

NEEDS = {
    "max_turns": HOOKS,
    "max_budget_usd": HOOKS,
    "ask": HOOKS,
    "keep": HOOKS,
    "streams_input": HOOKS,
    "mcp_config": HOOKS,  # or nothing makes the first request wait for its servers
    "hooks": CALLBACKS,
    "json_schema": CALLBACKS,
    "permission_prompt_tool_name": CALLBACKS,
    "include_partial_messages": PLUGIN,
    "no_session_persistence": PLUGIN,
    "worktree": PLUGIN,
    "wait_on_limit": PLUGIN,
    "resume_session_at": PLUGIN,
    "resume_drops_turn": PLUGIN,
    "skills": PLUGIN,
    "asks_when_unchecked": PLUGIN,
    "include_hook_events": HOOK_EVENTS,
}
_NOT_FLAGS = {
    "streams_input": "streaming input",
    "hooks": "a hook callback",
    "skills": "a list of skills",
    "asks_when_unchecked": "standing in for auto mode's check",
}
_MANAGED = "events that managed settings, or a Team or Enterprise account, keep from plugins"
UNDER_MANAGED_POLICY = dict.fromkeys((HOOK_EVENTS, CALLBACKS), _MANAGED)


def without_plugin(why: str, why_no_hooks: str = "") -> dict[str, str]:
    """What a driver lacks, each with the end of a sentence that says why."""
    plugin = f"our plugin, which cannot load under {why}"
    hooks = plugin if why_no_hooks == why else f"{plugin}, or hooks, which {why_no_hooks} rules out"
    lacks = dict.fromkeys((PLUGIN, HOOK_EVENTS), plugin)
    return lacks | dict.fromkeys((HOOKS, CALLBACKS) if why_no_hooks else (), hooks)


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
