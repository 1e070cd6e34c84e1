"""What a run tells `--list` about itself, and what finds it by its name."""

from __future__ import annotations

import contextlib
import time

import msgspec

from claude_tmux.codec import Json
from claude_tmux.protocol.question import Question
from claude_tmux.registry.folder import root, statuses

UNUSED = ("warming", "spare")


class RunStatus(msgspec.Struct, rename={"id": "name"}):  # as runs of other versions write it
    id: str
    state: str  # see `Run.state` and `IdleRun.state`; of an outcome, done, failed or killed
    started: float  # its Claude Code
    folder: str
    session_id: str
    pid: int = 0  # Claude Code's
    prompt: str = ""  # the start of the latest one
    watchable: bool = False  # it has a tmux session
    title: str = ""  # from --name
    former_ids: tuple[str, ...] = ()  # of the runs whose conversation it has taken on
    path: str = ""  # its private folder, or the file of its outcome
    began: float = 0  # its latest call
    ended: float = 0
    exit_code: int | None = None
    tool: str | None = None
    question: Question | None = None
    cost: float | None = None
    resets_at: float | None = None
    is_kept: bool = False

    @property
    def name(self) -> str:
        return self.title or self.id


def live(env: dict[str, str]) -> list[RunStatus]:
    """This user's runs, oldest first."""
    return sorted(filter(None, map(decoded, statuses(root(env)))), key=lambda run: run.started)


def described(run: RunStatus) -> Json:
    """As `--list` and `--notify` give it."""
    fields = ("name", "id", "state", "folder", "prompt", "session_id", "pid", "watchable")
    more = ("tool", "question", "cost", "resets_at", "exit_code")
    age = max(0, int(time.time() - (run.began or run.started)))
    return {field: getattr(run, field) for field in (*fields, *more)} | {"age": age}


def decoded(text: bytes | None) -> RunStatus | None:
    with contextlib.suppress(msgspec.DecodeError):  # on Windows, one may be half written
        return msgspec.json.decode(text or b"", type=RunStatus)
    return None
