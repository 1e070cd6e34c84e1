"""Whoever a run works for."""

from __future__ import annotations

from claude_tmux.codec import Json


class Client:
    """Discards everything. A run has this one while no client is connected."""

    def emit(self, message: Json) -> None:
        """Take one of print mode's messages. This must not block."""

    def notice(self, text: str) -> None:
        """Take a line for a person, such as how to attach."""

    def trace(self, text: str) -> None:
        """Take one of our own steps."""

    async def confirm(self, question: str) -> bool | None:
        """A person's yes or no, or None if there is no person."""
        return None
