"""Starting Claude Code for a conversation that another run may hold. This imports little."""

from __future__ import annotations

from claude_tmux.claude import history
from claude_tmux.claude.launch import Launch
from claude_tmux.config import Config, replace
from claude_tmux.errors import UsageError
from claude_tmux.registry.folder import root, statuses


def launch(config: Config) -> Launch:
    resumed = history.resumed_id(config)
    claim(config, resumed)
    return Launch(replace(config, continue_conversation=False, resume=resumed))


def claim(config: Config, conversation: str | None) -> None:
    """A conversation has one run at most, so an idle one that holds it must first save and end."""
    if name := holder(config, conversation):
        from claude_tmux.host.discovery import end

        end(config.env, name)


def holder(config: Config, conversation: str | None) -> str | None:
    """The id of the run in which a conversation is live. Raises if a person has it."""
    if not (conversation and conversation.encode() in b"".join(statuses(root(config.env)))):
        return None
    from claude_tmux.registry.status import live

    for status in (each for each in live(config.env) if each.session_id == conversation):
        if status.state == "live":
            return status.id
        if (status.is_kept or status.state == "kept") and not config.fork_session:
            raise UsageError(
                f"conversation {conversation} is open in the kept run {status.name}, which would "
                "lose this turn: go on there, end it with --stop, or pass --fork-session"
            )
    return None
