"""Gathering the prompt from the argument, stdin and `--input-file`, as print mode does."""

from __future__ import annotations

import _thread
import os

from claude_tmux.argv import PROMPT_SOURCES, no_prompt
from claude_tmux.claude.settings import by_source, decode_text
from claude_tmux.cli import stdio
from claude_tmux.config import Config
from claude_tmux.errors import InputError, UsageError

LIMIT = 10 * 1024 * 1024
_PATIENCE = 3  # seconds, for a stdin that stays open and silent
_SILENT = (
    "Warning: no stdin data received in 3s, proceeding without it. If piping from a slow "
    "command, redirect stdin explicitly: < /dev/null to skip, or wait longer."
)


def is_piped(config: Config) -> bool:
    return config.streams_input or not (config.input_file or os.isatty(0))


def read(config: Config) -> str:
    argument = os.fsencode(config.prompt or "").decode(errors="replace")
    if config.input_file:
        body = _read_file(config.input_file)
    else:
        body = _read_stdin().decode(errors="replace") if is_piped(config) else ""
    prompt = f"{argument}\n{body}" if argument and body else argument or body
    if not (prompt or _may_have_its_own(config)):
        raise no_prompt(config)
    if prompt.isspace():
        raise InputError(
            f"Error: Input contained only whitespace. Provide a prompt with text {PROMPT_SOURCES}"
        )
    return prompt


def _may_have_its_own(config: Config) -> bool:
    """A deferred call, an agent's `initialPrompt` or a hook's `initialUserMessage` needs none."""
    flagged = config.resume is not None or config.continue_conversation or "agent" in config.others
    return flagged or bool(by_source(config, "agent") | by_source(config, "hooks", "SessionStart"))


def _read_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(LIMIT + 1)
    except OSError as error:
        raise UsageError(f"cannot read --input-file {path}: {error.strerror}") from None
    if len(data) > LIMIT:
        raise UsageError(f"the --input-file {path} exceeds 10MB: name it in the prompt instead")
    remedy = "save it as UTF-8, or as UTF-16 with a BOM"
    try:
        text = decode_text(data, "strict")
    except UnicodeDecodeError as error:
        raise UsageError(
            f"the --input-file {path} has a bad byte at {error.start}: {remedy}"
        ) from None
    if "\0" in text:
        raise UsageError(f"the --input-file {path} holds NUL characters: {remedy}")
    return text


def _read_stdin() -> bytes:
    # Windows cannot select on a pipe, so a thread does the one read that may never return.
    pieces: list[bytes] = []
    arrived = _thread.allocate_lock()
    arrived.acquire()

    def read_first() -> None:
        pieces.append(stdio.read())
        arrived.release()

    _thread.start_new_thread(read_first, ())
    if not arrived.acquire(timeout=_PATIENCE):
        stdio.err(stdio.line(_SILENT, prefix=False))
        return b""
    size = len(pieces[0])
    while pieces[-1] and size <= LIMIT:
        pieces.append(stdio.read())
        size += len(pieces[-1])
    if size > LIMIT:
        raise InputError(
            "Error: piped stdin input exceeds 10MB. "
            "Pass large content as a file path in your prompt instead."
        )
    return b"".join(pieces)
