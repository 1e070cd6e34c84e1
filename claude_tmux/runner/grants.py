"""The rules and folders that a client's answers grant for the session. A restart keeps them."""

from __future__ import annotations

from claude_tmux.codec import Json


class Grants(dict[str, list[str]]):
    """As under `permissions` in a settings file."""

    def remember(self, permission: Json) -> None:
        updates = permission.get("updatedPermissions")
        if permission.get("behavior") != "allow" or not isinstance(updates, list):
            return
        for update in updates:
            match update:
                case {"destination": "session", "rules": list(rules), "behavior": str(key)}:
                    named = [_rule(rule) for rule in rules if isinstance(rule, dict)]
                case {"destination": "session", "directories": list(named)}:
                    key = "additionalDirectories"
                case _:
                    continue
            verb = str(update.get("type"))
            before = [] if verb == "replaceRules" else self.get(key, [])
            kept = [each for each in before if each not in named]
            self[key] = kept if verb.startswith("remove") else kept + named


def _rule(rule: Json) -> str:
    """A permission rule, as a settings file spells it."""
    tool, content = str(rule.get("toolName")), rule.get("ruleContent")
    escaped = str(content).translate({ord(c): f"\\{c}" for c in "\\()"})
    return f"{tool}({escaped})" if content else tool
