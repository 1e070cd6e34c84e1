"""Print mode's `system` messages that stand for no row of the conversation."""

from __future__ import annotations

from claude_tmux.codec import Json, present
from claude_tmux.names import new_id
from claude_tmux.rules.rows import timestamp
from claude_tmux.rules.sent import Sent


def init(fields: Json, sent: Sent) -> Json:
    return present(
        {"type": "system", "subtype": "init", **fields, "user_message_uuids": sent.uuids or None}
    )


def requesting(sent: Sent) -> Json:
    return _status("requesting", user_message_uuids=sent.uuids or None)


def mode_changed(mode: str) -> Json:
    return _status(None, permissionMode=mode)


def compaction(outcome: str | None) -> Json:
    return _status(None, compact_result=outcome) if outcome else _status("compacting")


def blocked(text: str) -> Json:
    """A hook has stopped the prompt."""
    fields = {"content": text, "level": "warning", "prevent_continuation": True}
    return {"type": "system", "subtype": "informational", **fields}


def reset(sent: Sent, at: int) -> Json:
    """`/clear` has begun another conversation."""
    ids = dict.fromkeys(("uuid", "new_conversation_id"), new_id())
    cause = {"trigger": "clear", "user_message_uuid": sent.fields().get("user_message_uuid")}
    return present({"type": "conversation_reset", **ids, **cause, "timestamp": timestamp(at)})


def _status(status: str | None, **fields: object) -> Json:
    return {"type": "system", "subtype": "status", "status": status, **present(fields)}
