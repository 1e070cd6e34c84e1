"""Whoever a run works for."""

from __future__ import annotations

from claude_tmux.codec import Json


class Client:
    """Discards everything. A run has this one while no client is connected."""

    def emit(self, message: Json) -> None:
        """Take one of print mode's messages. This must not block."""

    def notice(self, text: str) -> None:
        """Take a line for a person, such as a warning."""

    def hint(self, text: str) -> None:
        """Take a line that is of use only now, such as how to attach."""
        self.notice(text)

    def trace(self, text: str) -> None:
        """Take one of our own steps."""

    def detach(self, run_id: str, name: str) -> None:
        """Claude Code has the prompt, and the call goes on without its caller."""

    async def confirm(self, question: str) -> bool | None:
        """A person's yes or no, or None if there is no person."""
        return None
