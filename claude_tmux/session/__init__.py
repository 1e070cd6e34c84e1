"""A conversation with Claude Code, on asyncio. Every front end runs its calls through `call`."""

from claude_tmux.session.conversation import call
from claude_tmux.session.session import Session

__all__ = ["Session", "call"]
