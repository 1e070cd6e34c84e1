"""A caller's list of the only skills that the main loop may use."""

from __future__ import annotations

import re


def is_allowed(skill: str, allowed: tuple[str, ...]) -> bool:
    """A plugin's skill may be named without its prefix."""
    return any(skill == name or skill.endswith(f":{name}") for name in allowed)


def listing(text: str, allowed: tuple[str, ...]) -> str | None:
    """Claude Code's list of skills, whose entries begin `- name: `, with only the allowed ones."""
    heading, *entries = re.split(r"(?m)^(?=- [\w:.-]+(?:: |$))", text)
    kept = [e for e in entries if is_allowed(e[2:].split()[0].removesuffix(":"), allowed)]
    return heading + "".join(kept).rstrip() if kept else None
