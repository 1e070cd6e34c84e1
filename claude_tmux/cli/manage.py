"""The flags that act on runs that exist already."""

from __future__ import annotations

import os

from claude_tmux.cli import prompt, stdio
from claude_tmux.config import Config, replace
from claude_tmux.errors import UsageError
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import supervise, wire
from claude_tmux.names import is_id
from claude_tmux.protocol.readable import harmless
from claude_tmux.registry.lookup import UnknownRun, everything, named
from claude_tmux.registry.status import RunStatus


def manage(config: Config) -> int:
    env, (command, name, *words) = config.env, config.command
    if config.prompt is not None and command not in ("send", "answer"):
        raise UsageError(
            f"{BY_FIELD[command].name} takes no prompt, but got {config.prompt[:40]!r}"
        )
    match command:
        case "list":
            from claude_tmux.cli.listing import listing

            stdio.out(listing(everything(env), config.output_format))
        case "attach":
            supervise.attach(env, named(env, name) if name else None)
        case "logs":
            _logs(config, name)
        case "send":
            run = named(env, name)
            supervise.send(run, prompt.read(config))
        case "answer":
            words += [] if config.prompt is None else [config.prompt]
            supervise.answer(named(env, name), words, config.question)
        case "wait":
            return _wait(config, named(env, name))
        case _ if name == "daemon":
            from claude_tmux.host.discovery import end

            end(env, name)
        case _:
            supervise.stop(env, None if name == "all" else named(env, name))
    return 0


def _logs(config: Config, name: str) -> None:
    try:
        pieces = supervise.conversation(config, named(config.env, name), config.follow)
    except UnknownRun:
        from claude_tmux.claude import history, transcript

        if not (path := is_id(name) and history.transcript_path(config, name)):
            raise
        pieces = transcript.as_text(path)
    for text in filter(None, pieces):
        stdio.out(text.encode())


def _wait(config: Config, run: RunStatus) -> int:
    from claude_tmux.protocol.formats import Format

    header, entries = supervise.journal(config, run)
    config = replace(
        config,
        output_format=config.output_format or header.output_format,
        verbose=config.verbose or (header.verbose and not config.output_format),
        max_turns=header.max_turns,
        max_budget_usd=header.max_budget_usd,
        resume=header.run.session_id,
    )
    form, is_for_a_person = Format(config), os.isatty(1)

    def show(kind: str, value: bytes | str) -> None:
        if isinstance(value, bytes):
            stdio.out(harmless(value.decode()).encode() if is_for_a_person else value)
        else:
            stdio.err(stdio.line(harmless(value), prefix=kind == "notice"))

    for entry in entries:
        if entry.message:
            show("out", form.take(entry.message))
        elif text := entry.notice or (header.run.exit_code is None and entry.hint):
            show("notice", text)
        elif entry.exit:
            code, packed = entry.exit
            error = wire.unpack_error(packed) if packed else None
            for frame in wire.ending(config, form, error):
                show(*frame)
            if error and str(error):
                show("warning", stdio.explain(error).decode().removesuffix("\n"))
    supervise.collected(header)
    return code
