"""What a caller asked for, and the parser that reads it from a command line."""

from __future__ import annotations

import os

from claude_tmux.errors import InputError, UsageError
from claude_tmux.flags import FLAGS, OURS, REFUSED, SETTINGS, Flag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROMPT_SOURCES = "through stdin or as a prompt argument when using --print"
_YES = ("1", "true", "yes", "on")
_STREAM_ONLY = ("--include-partial-messages", "--forward-subagent-text")


class Options:
    """Flags by their long names, with the folder and the environment that they apply in."""

    def __init__(self, env: dict[str, str], cwd: str) -> None:
        self.env = env
        self.cwd = cwd
        self.settings_env: dict[str, str] = {}  # Claude Code puts these over `env`
        self.flags: dict[str, list[str]] = {}
        self.unknown: list[str] = []  # for a Claude Code that is newer than our table
        self.prompt: str | None = None
        self.hooks: dict[str, list[dict[str, Any]]] = {}  # the caller's, as `initialize` has them

    def __contains__(self, name: str) -> bool:
        return name in self.flags

    def get(self, name: str, default: str = "") -> str:
        """A flag's last value."""
        return (self.flags.get(name) or [default])[-1]

    def all(self, name: str) -> list[str]:
        return self.flags.get(name, [])

    def variable(self, name: str) -> str:
        """One of Claude Code's variables."""
        return self.settings_env.get(name, self.env.get(name, "")).strip()

    def is_on(self, variable: str) -> bool:
        return self.variable(variable).lower() in _YES

    def number(self, variable: str, default: int) -> int:
        return int(value) if (value := self.variable(variable)).isdecimal() else default

    def path(self, name: str) -> str:
        """Where Claude Code would look for a file of this name."""
        return os.path.join(self.cwd, name)

    def changed(self, flags: dict[str, list[str] | None]) -> Options:
        """A copy with these flags set, or taken away if None."""
        copy = Options(self.env, self.cwd)
        vars(copy).update(vars(self))
        copy.flags = {k: v for k, v in {**self.flags, **flags}.items() if v is not None}
        return copy

    @property
    def format(self) -> str:
        return self.get("--output-format", "text")

    @property
    def streams_input(self) -> bool:
        return self.get("--input-format") == "stream-json"

    @property
    def shows_messages(self) -> bool:
        """Whether the output has more than results."""
        return self.format == "stream-json" or (self.format == "json" and "--verbose" in self)

    @property
    def prompt_tool(self) -> str:
        """Who decides on permissions: an MCP tool, "stdio" for the caller, or "" for nobody."""
        asks_nobody = self.get("--permission-prompts") == "none"
        return "" if asks_nobody else self.get("--permission-prompt-tool")


def parse(argv: list[str], env: dict[str, str], cwd: str) -> Options:
    """Read a command line as Claude Code would, with our flags beside its own."""
    options = Options(env, cwd)
    words = argv[::-1]
    while words:
        word = words.pop()
        if "\0" in word:
            raise UsageError("an argument holds a NUL character")
        if word == "--":
            while words:
                _take_prompt(options, words.pop())
        elif not _is_flag(word):
            _take_prompt(options, word)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            _take_flag(options, name, value if equals else None, words)
        elif len(word) > 2 and word[:2] in FLAGS and not FLAGS[word[:2]].value:
            words += ["-" + word[2:], word[:2]]  # -pc is -p -c
        elif word[:2] in FLAGS:
            _take_flag(options, word[:2], word[2:] or None, words)
        else:
            raise InputError(f"error: unknown option '{word}'")
    _take_variables(options)
    _resolve(options)
    return options


def no_prompt(options: Options) -> InputError:
    if "--resume" in options or "--continue" in options:
        return InputError(
            "Error: No deferred tool call found in the resumed session. "
            "Provide a prompt to continue the conversation."
        )
    hints = (
        f"\n{name} took {values[-1][:40]!r} as a value: put the prompt first, or after --"
        for name, values in options.flags.items()
        if FLAGS[name].value.endswith("...") and len(values) > 1
    )
    return InputError(f"Error: Input must be provided either {PROMPT_SOURCES}{next(hints, '')}")


def _is_flag(word: str) -> bool:
    """A prompt may start with a dash, as a list does: no flag has a space in its name."""
    name = word.partition("=")[0]
    return name.startswith("-") and name.strip("-") != "" and name.split() == [name]


def _take_prompt(options: Options, word: str) -> None:
    if options.prompt is not None:
        raise UsageError(f"{word[:40]!r} is a second prompt: put the whole prompt in quotes")
    options.prompt = word


def _take_flag(options: Options, name: str, attached: str | None, words: list[str]) -> None:
    def word_follows() -> bool:
        return bool(words) and words[-1] != "--" and not _is_flag(words[-1])

    if (flag := FLAGS.get(name)) is None:
        if attached is None and word_follows():
            if options.prompt is None:
                raise UsageError(
                    f"{name} is not a flag that we know, so {words[-1][:40]!r} could be its value "
                    f"or the prompt: write {name}=VALUE, or put -- before the prompt"
                )
            attached = words.pop()
        options.unknown.append(name if attached is None else f"{name}={attached}")
        return
    if flag.role == REFUSED:
        raise UsageError(f"{name} is not supported: {flag.text}")

    values = [] if attached is None else [attached]
    if not flag.value:
        if values:
            raise UsageError(f"{name} takes no value")
    elif not values:
        optional = flag.value.startswith("[")
        if not optional and not words:
            raise _error(flag, f"option '{name} <{flag.value.lower()}>' argument missing")
        if not optional or word_follows():
            values.append(words.pop())
        while flag.value.endswith("...") and word_follows():
            values.append(words.pop())
    _store(options, flag, values)


def _take_variables(options: Options) -> None:
    for flag in SETTINGS:
        value = options.env.get(flag.variable)
        if not value or flag.name in options:
            continue
        if flag.value:
            _store(options, flag, [value])
        elif value.lower() in _YES:
            _store(options, flag, [])
        elif value.lower() not in ("0", "false", "no", "off"):
            raise UsageError(f"{flag.variable} is {value!r}: set it to 1 or 0")


def _store(options: Options, flag: Flag, values: list[str]) -> None:
    for value in values:
        try:
            flag.check(value)
        except ValueError as reason:
            usage = f"{flag.name} <{flag.value.lower()}>"
            raise _error(
                flag, f"option '{usage}' argument '{value}' is invalid. {reason}"
            ) from None
    options.flags.setdefault(flag.name, []).extend(values)


def _error(flag: Flag, text: str) -> UsageError:
    return UsageError(text) if flag in OURS else InputError(f"error: {text}")


def _resolve(options: Options) -> None:
    """Spell out what flags imply, and refuse those that contradict each other."""
    flags = options.flags
    if "--ask" in flags or "--keep" in flags:
        flags["--watch"] = []
    if "--watch" in flags and options.get("--backend") in ("native", "conpty"):
        raise UsageError(f"only tmux can be watched, not --backend {options.get('--backend')}")
    if "--ask" in flags and options.prompt_tool:
        raise UsageError("--ask and --permission-prompt-tool both answer permissions: choose one")
    if options.streams_input and "--input-file" in flags:
        raise UsageError("--input-format=stream-json reads stdin, and not --input-file")
    if options.streams_input and options.format != "stream-json":
        raise InputError("Error: --input-format=stream-json requires output-format=stream-json.")
    if "--replay-user-messages" in flags and not options.streams_input:
        raise InputError(
            "Error: --replay-user-messages requires both --input-format=stream-json "
            "and --output-format=stream-json."
        )
    for name in _STREAM_ONLY:
        if name in flags and options.format != "stream-json":
            raise InputError(f"Error: {name} requires --print and --output-format=stream-json.")

    # Our own paths are the caller's; Claude Code's are relative to --cwd, as after a `cd`.
    for name in ("--input-file", "--raw-log", "--claude-path"):
        value = options.get(name)
        if value and (name != "--claude-path" or os.path.dirname(value)):
            flags[name] = [options.path(value)]
    options.cwd = os.path.realpath(options.path(options.get("--cwd")))
    if not os.path.isdir(options.cwd):
        raise UsageError(f"cannot run in {options.cwd}: there is no such folder")
    flags.pop("--cwd", None)
