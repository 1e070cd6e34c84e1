"""What a run asks of a person, and the words that answer it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from claude_tmux.codec import Json
from claude_tmux.errors import UsageError
from claude_tmux.names import new_id

_ASKS = "AskUserQuestion"
_OTHER = "other:"
_DENIED = "The user denied permission for this action."


class Question(Struct, frozen=True):
    """A permission for `tool`, Claude's own questions, or with no tool a dialog on the screen."""

    id: str
    text: str
    tool: str = ""
    input: Json = {}
    choices: list[list[str]] = []  # for each of Claude's own questions

    @classmethod
    def about(cls, tool: str, arguments: Json) -> Question:
        asked = arguments.get("questions", []) if tool == _ASKS else []
        choices = [[option["label"] for option in each.get("options", [])] for each in asked]
        text = (
            " ".join(each["question"] for each in asked) or f"allow {gist(tool, arguments, 200)}?"
        )
        return cls(new_id()[:8], text, tool, arguments, choices)

    @property
    def usage(self) -> str:
        """The words that `reply` takes."""
        return " ".join(map("|".join, self.choices)) or "allow|deny"

    def reply(self, words: Sequence[str]) -> Json:
        """As a permission prompt tool would give it."""
        verdict = words[0].lower() if words else ""
        labels = [label.lower() for choices in self.choices[:1] for label in choices]
        if verdict == "deny" and verdict not in labels:
            return {"behavior": "deny", "message": " ".join(words[1:]) or _DENIED}
        if not self.choices and (verdict, len(words)) == ("allow", 1):
            return {"behavior": "allow", "updatedInput": self.input}
        if not self.choices or len(words) != len(self.choices):
            raise UsageError(f"the run asks: {self.text} Answer with {self.usage}")
        answers = {
            each["question"]: _chosen(word, choices, bool(each.get("multiSelect")))
            for each, choices, word in zip(
                self.input["questions"], self.choices, words, strict=True
            )
        }
        return {"behavior": "allow", "updatedInput": self.input | {"answers": answers}}


def gist(tool: str, arguments: dict[str, Any], width: int = 60) -> str:
    """A tool call in a few words."""
    detail = next((value for value in arguments.values() if isinstance(value, str)), "")
    words = " ".join(detail[: 4 * width].split())
    return f"{tool}({words[:width]}{'…' * (len(words) > width or len(detail) > 4 * width)})"


def _chosen(word: str, choices: list[str], may_be_many: bool) -> str:
    if word.startswith(_OTHER):
        return word.removeprefix(_OTHER)
    known = {str(number): label for number, label in enumerate(choices, 1)}
    known |= {label.lower(): label for label in choices}
    parts = word.split(",") if may_be_many and word.lower() not in known else [word]
    try:
        return ", ".join(known[part.strip().lower()] for part in parts)
    except KeyError as unknown:
        raise UsageError(
            f"{unknown} is not among {', '.join(choices)}: for your own words, write {_OTHER}TEXT"
        ) from None
