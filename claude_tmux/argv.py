"""Command lines: ours, read into a `Config` as Claude Code would read it, and Claude Code's."""

from __future__ import annotations

import os
import time

from claude_tmux.config import YES, Config, replace
from claude_tmux.errors import InputError, UsageError
from claude_tmux.flags import (
    BY_FIELD,
    COMMAND,
    FLAGS,
    IGNORED,
    OURS,
    REFUSED,
    SETTINGS,
    Flag,
    suggestion,
)

PROMPT_SOURCES = "through stdin or as a prompt argument when using --print"


def spell(field: str, *values: object) -> list[str]:
    """A flag, joined to each of its values so that neither can be read as anything else."""
    name = BY_FIELD[field].name
    return [f"{name}={value}" for value in values] or [name]


def parse(argv: list[str], env: dict[str, str], cwd: str) -> Config:
    line = _Line(argv)
    for flag in SETTINGS:
        if (value := env.get(flag.variable)) and flag not in line.flags:
            if flag.value or value.lower() in YES:
                line.store(flag, [value] if flag.value else [])
            elif value.lower() not in ("0", "false", "no", "off"):
                raise UsageError(f"{flag.variable} is {value!r}: set it to 1 or 0")
    config = Config(began=time.time(), env=env, prompt=line.prompt, unknown=tuple(line.unknown))
    for flag, values in line.flags.items():
        if flag.role == COMMAND:
            if config.command and not {flag.field, config.command[0]} & {"help", "version"}:
                raise UsageError(f"{BY_FIELD[config.command[0]].name} and {flag.name}: choose one")
            words = values if flag.value.endswith("...") else values[-1:] or [""]
            config = replace(config, command=(flag.field, *map(str, words)))
        elif flag.role != IGNORED:
            config = config.with_flag(flag.field, tuple(values))
    _check(config)
    if config.command[:1] == ("wait",) and BY_FIELD["output_format"] not in line.flags:
        config = replace(config, output_format="")  # the call's own

    # Our own paths are the caller's; Claude Code's are relative to --cwd, as after a `cd`.
    join, program = os.path.join, config.cli_path
    config = replace(
        config,
        cwd=os.path.realpath(join(cwd, config.cwd)),
        input_file=config.input_file and join(cwd, config.input_file),
        raw_log=config.raw_log and join(cwd, config.raw_log),
        cli_path=join(cwd, program) if os.path.dirname(program) else program,
        watch=config.watch or config.keep,
    )
    if config.detach:  # it must have all that any format takes, for --wait to choose from
        printed_as = (config.output_format, config.verbose)
        config = replace(config, printed_as=printed_as, output_format="stream-json", verbose=True)
    if not os.path.isdir(config.cwd):
        raise UsageError(f"cannot run in {config.cwd}: there is no such folder")
    return config


def no_prompt(config: Config) -> InputError:
    if config.command[:1] == ("send",):
        return InputError("Error: --send needs a text, after the run's name or on stdin")
    if config.resume or config.continue_conversation:
        return InputError(
            "Error: No deferred tool call found in the resumed session. "
            "Provide a prompt to continue the conversation."
        )
    hints = (
        f"\n{flag.name} took {values[-1][:40]!r} as a value: put the prompt first, or after --"
        for flag in BY_FIELD.values()
        if flag.value.endswith("...") and len(values := config.given(flag.field) or ()) > 1
    )
    return InputError(f"Error: Input must be provided either {PROMPT_SOURCES}{next(hints, '')}")


class _Line:
    def __init__(self, argv: list[str]) -> None:
        self.flags: dict[Flag, list[object]] = {}
        self.unknown: list[str] = []
        self.prompt: str | None = None
        self._words = words = argv[::-1]
        if any("\0" in word for word in words):
            raise UsageError("an argument holds a NUL character")
        while words:
            word = words.pop()
            if word == "--":
                while words:
                    self._take_prompt(words.pop())
            elif not _is_flag(word):
                self._take_prompt(word)
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                self._take_flag(name, value if equals else None)
            elif len(word) > 2 and word[:2] in FLAGS and not FLAGS[word[:2]].value:
                words += ["-" + word[2:], word[:2]]  # -pc is -p -c
            elif word[:2] in FLAGS:
                self._take_flag(word[:2], word[2:] or None)
            else:
                raise InputError(f"error: unknown option '{word}'")

    def store(self, flag: Flag, values: list[str]) -> None:
        stored = self.flags.setdefault(flag, [])
        for value in values:
            try:
                stored.append(flag.read(value))
            except ValueError as reason:
                usage = f"{flag.name} <{flag.value.lower()}>"
                text = f"option '{usage}' argument '{value}' is invalid. {reason}"
                raise _error(flag, text) from None

    def _word_follows(self) -> bool:
        return bool(self._words) and self._words[-1] != "--" and not _is_flag(self._words[-1])

    def _take_prompt(self, word: str) -> None:
        if self.prompt is not None:
            raise UsageError(f"{word[:40]!r} is a second prompt: put the whole prompt in quotes")
        self.prompt = word

    def _take_flag(self, name: str, attached: str | None) -> None:
        words = self._words
        if (flag := FLAGS.get(name)) is None:
            if attached is None and self._word_follows():
                if self.prompt is None:
                    raise UsageError(
                        f"{name} is not a flag that we know, so {words[-1][:40]!r} could be its "
                        f"value or the prompt: write {name}=VALUE, or put -- before the prompt"
                        + suggestion(name)
                    )
                attached = words.pop()
            self.unknown.append(name if attached is None else f"{name}={attached}")
            return
        if flag.role == REFUSED:
            raise UsageError(f"{name} is not supported: {flag.text}")

        values = [] if attached is None else [attached]
        if values and not flag.value:
            raise UsageError(f"{name} takes no value")
        if flag.value and not values:
            optional = flag.value.startswith("[")
            if not optional and not words:
                raise _error(flag, f"option '{name} <{flag.value.lower()}>' argument missing")
            if not optional or self._word_follows():
                values.append(words.pop())
            while flag.value.endswith("...") and self._word_follows():
                values.append(words.pop())
        self.store(flag, values)


def _is_flag(word: str) -> bool:
    """A prompt may start with a dash, as a list does: no flag has a space in its name."""
    name = word.partition("=")[0]
    return name.startswith("-") and name.strip("-") != "" and name.split() == [name]


def _error(flag: Flag, text: str) -> UsageError:
    return UsageError(text) if flag in OURS else InputError(f"error: {text}")


def _check(config: Config) -> None:
    """Refuse flags that contradict each other."""
    for field, command in (("follow", "logs"), ("question", "answer")):
        if getattr(config, field) and config.command[:1] != (command,):
            raise UsageError(f"{BY_FIELD[field].name} goes with {BY_FIELD[command].name}")
    if config.detach and config.command and config.command[0] not in ("help", "version"):
        raise UsageError(f"a detached call does not go with {BY_FIELD[config.command[0]].name}")
    if config.detach and config.streams_input:
        raise UsageError("a detached run has no stdin to stream from: give it more with --send")
    if config.ask and config.prompt_tool:
        raise UsageError("both --ask and --permission-prompt-tool answer permissions: choose one")
    if config.streams_input and config.input_file:
        raise UsageError("streaming input is read from stdin, and not from --input-file")
    for field, needed in (
        ("resume_session_at", "resume"),
        ("resume_drops_turn", "resume_session_at"),
    ):
        if getattr(config, field) and not getattr(config, needed):
            raise InputError(f"Error: {BY_FIELD[field].name} requires {BY_FIELD[needed].name}")
    streams_output = config.output_format == "stream-json"
    if config.streams_input and not streams_output:
        raise InputError("Error: --input-format=stream-json requires output-format=stream-json.")
    if config.replay_user_messages and not config.streams_input:
        raise InputError(
            "Error: --replay-user-messages requires both --input-format=stream-json "
            "and --output-format=stream-json."
        )
    for field in ("include_partial_messages", "forward_subagent_text"):
        if getattr(config, field) and not streams_output:
            name = BY_FIELD[field].name
            raise InputError(f"Error: {name} requires --print and --output-format=stream-json.")
