"""Supervising runs from a program. Each function blocks, and does what the flag of its name does.

`env` adds to the environment, as in the options. Only `TMUX_TMPDIR`, `HOME` and `XDG_STATE_HOME`
matter, since they say where runs are.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NoReturn

from claude_tmux.argv import spell
from claude_tmux.claude.settings import with_variables
from claude_tmux.codec import Json
from claude_tmux.config import Config, replace
from claude_tmux.errors import ProcessError, ResultError, UsageError
from claude_tmux.host import discovery, supervise, wire
from claude_tmux.protocol.prompt import Prompt, user_message
from claude_tmux.protocol.question import Question
from claude_tmux.registry.lookup import everything, named
from claude_tmux.registry.status import RunStatus, described
from claude_tmux.sdk.messages import Message, ResultMessage, parse
from claude_tmux.sdk.options import ClaudeAgentOptions, in_our_words, resolve, tool_servers

Env = Mapping[str, str] | None
RunState = Literal[
    "starting", "running", "waiting", "limited", "idle", "taken", "kept",
    "warming", "spare", "live", "done", "failed", "killed",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """A run, as it was when it was looked up. The methods act on it as it is now."""

    id: str
    name: str
    state: RunState
    folder: str
    prompt: str
    session_id: str
    pid: int
    age: int
    watchable: bool
    tool: str | None
    question: Question | None
    cost: float | None
    resets_at: float | None
    exit_code: int | None
    _env: dict[str, str] = field(repr=False, compare=False)

    def refreshed(self) -> RunInfo:
        return _info(self._status(), self._env)

    def send(self, text: str) -> None:
        supervise.send(self._status(), text)

    def answer(self, *words: str, question: str | None = None) -> None:
        """By default it answers only `self.question`, if there is one, and never a later one."""
        shown = self.question.id if self.question else ""
        supervise.answer(self._status(), words, shown if question is None else question)

    def messages(self, timeout: float | None = None) -> Iterator[Message]:
        """Those of its latest call, from the first to the last. It raises as `query` does."""
        config = Config(env=self._env, began=time.time(), timeout=timeout or 0)
        header, entries = supervise.journal(config, self._status())
        result: Json = {}
        for entry in entries:
            if (data := entry.message) and not data.get("fatal"):
                result = data if data["type"] == "result" else result
                yield from filter(None, [parse(data)])
            elif entry.exit:
                supervise.collected(header)
                if error := entry.exit[1]:
                    raise in_our_words(wire.unpack_error(error))
        if result.get("is_error"):
            raise ResultError(result)

    def wait(self, timeout: float | None = None) -> ResultMessage:
        """The last result of its latest call. After a timeout, the run goes on."""
        results = [each for each in self.messages(timeout) if isinstance(each, ResultMessage)]
        if not results:
            raise ProcessError("the run ended with no result")
        return results[-1]

    def logs(self, follow: bool = False) -> Iterator[str]:
        return filter(None, supervise.conversation(Config(env=self._env), self._status(), follow))

    def attach(self) -> NoReturn:
        """Replace this process with a tmux client."""
        supervise.attach(self._env, self._status())

    def stop(self) -> None:
        supervise.stop(self._env, self._status())

    def _status(self) -> RunStatus:
        return named(self._env, self.id)


def detach(prompt: str, **options: Any) -> RunInfo:
    """Start a run, and return once it has the prompt. The options are `ClaudeAgentOptions`'."""
    given = ClaudeAgentOptions(**options)
    needs_us = given.can_use_tool or given.hooks or tool_servers(given.mcp_servers)
    if needs_us or given.session_store is not None or given.verbatim_prompts:
        raise UsageError(
            "a detached run outlives this program, so it can have no callback, no tool in this "
            "process, no session_store and no verbatim_prompts: for permissions, pass ask=True"
        )
    write = given.stderr or partial(print, file=sys.stderr)
    try:
        Prompt.of(user_message(prompt))
        config = with_variables(resolve(given, False, *spell("detach")))
        config = replace(config, printed_as=("text", False))
        run_id = supervise.detach(config, prompt, lambda text: write(f"claude-tmux: {text}"))
    except Exception as error:
        raise in_our_words(error) from None
    return find_run(run_id, env=config.env)


def list_runs(*, env: Env = None) -> list[RunInfo]:
    """Oldest first."""
    return [_info(run, _whole(env)) for run in everything(_whole(env))]


def find_run(name: str, *, env: Env = None) -> RunInfo:
    """By its name, its id or its session's, or the start of one."""
    return _info(named(_whole(env), name), _whole(env))


def stop_daemon(*, env: Env = None) -> None:
    discovery.end(_whole(env), "daemon")


def _whole(env: Env) -> dict[str, str]:
    return {**os.environ, **(env or {})}


def _info(run: RunStatus, env: dict[str, str]) -> RunInfo:
    return RunInfo(**described(run), _env=env)
