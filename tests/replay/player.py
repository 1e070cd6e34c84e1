"""Plays a recording to a Run, and checks what the Run does about it."""

import asyncio
import json
import re
from types import SimpleNamespace

from harness import _RANDOM, Outcome, _reword, assert_same

from claude_tmux.argv import parse
from claude_tmux.config import replace
from claude_tmux.errors import InputError
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.formats import Format
from replay import tape
from replay.hosting import host, until_idle

_STRUCTS = {"start": "Launched", "exited": "Exited"}  # the calls that return one
# Print mode puts these before a callback's refusal, and before the error of a permission request.
_PREFIXES = re.compile(r"PreToolUse:\w+ hook error: |(?<=request failed: )Error: ")


class Player(Client):
    """The Run's client, and what is behind each of its drivers.

    Before each line, the Run is left to go as far as it can. So whatever it had done by then in the
    real run it must have done now, and nothing here waits on a clock.
    """

    def __init__(self, lines):
        self.header, *rest = lines
        self.printed = [line["printed"] for line in rest if "printed" in line]
        self._lines = [line for line in rest if "printed" not in line]
        config = parse(self.header["args"], self.header["env"], ".")
        self.config = replace(config, cwd=f"{tape.ROOT}/project")
        self.messages = []
        self.activities = []  # as a status line would show them
        self.states = []  # as `--list` would
        self.error = None
        self._input = asyncio.Queue()
        self._done = []  # by the Run, and not yet reached in the recording
        self._waiting = []  # calls that have not returned
        self._run = self._driver = None

    def play(self):
        asyncio.run(self._play())
        return self

    def emit(self, message):
        self.messages.append(tape.plain(message))

    def did(self, kind, name, arguments):
        self._done.append({kind: name, "arguments": tape.redact(tape.plain(arguments))})

    async def call(self, name, arguments):
        self.did("call", name, arguments)
        self._waiting.append((name, returned := asyncio.Future()))
        return await returned

    async def _play(self):
        hosted = asyncio.ensure_future(host(self.config, self._start, self, self._incoming()))
        said = []
        try:
            for line in self._lines:
                if (
                    "end" not in line or self.config.streams_input
                ):  # a lone prompt comes with its end
                    await until_idle()
                if hosted.done():
                    hosted.result()  # a crash says more than what it left undone
                if "input" in line or "end" in line:
                    self._input.put_nowait(line)
                elif kind := line.get("said"):
                    said.append(kind)
                    assert [m["type"] for m in self.messages].count(kind) >= said.count(kind), kind
                elif "call" in line or "order" in line:
                    self._expect(line)
                else:
                    self._give(line)
            await until_idle()
            assert self._done == [], "the Run did more than was recorded"
            assert hosted.done(), "the Run is waiting for more than was recorded"
            self.error = hosted.result()
        finally:
            while not hosted.done():  # closing makes calls too, which nothing will answer now
                hosted.cancel()
                await until_idle()

    def _expect(self, line):
        """A call may have gained arguments. An order must be the very same."""
        for done in self._done:
            known = {name: done["arguments"].get(name) for name in line["arguments"]}
            if line == (done | {"arguments": known} if "call" in done else done):
                self._done.remove(done)
                return
        raise AssertionError(f"the recording has {line}, but the Run did {self._done}")

    def _give(self, line):
        match line:
            case {"event": name, "fields": fields}:
                self._run.receive(tape.struct(name, fields))
                self.activities.append(self._run.activity())
                self.states.append(self._run.state)
            case {"state": state}:
                vars(self._driver).update(state)
            case {"fault": error}:
                self._run.fail(tape.unpack(error))
            case {"return": name}:
                returned = next(f for called, f in self._waiting if called == name and not f.done())
                if "error" in line:
                    returned.set_exception(tape.unpack(line["error"]))
                elif name in _STRUCTS:
                    returned.set_result(tape.struct(_STRUCTS[name], line["value"]))
                else:
                    returned.set_result(line["value"])
            case _:
                raise ValueError(f"not a line of a recording: {line}")

    async def _start(self, run, config):
        launched = await self.call("start", tape.changes(config, self.config))
        self._run, self._driver = run, _Driver(self, launched)
        return self._driver

    async def _incoming(self):
        while "input" in (line := await self._input.get()):
            yield line["input"]
        if line["end"]:
            raise InputError(line["end"])


class _Driver:
    """A driver and its queries in one. Any method that it lacks is a call of the recording's."""

    kind = "recording"
    to_server = None

    def __init__(self, player, launched):
        self.launched, self.queries = launched, self
        self.lacks, self.preface = {}, ""
        self.status = SimpleNamespace()
        self._player = player

    def obey(self, order):
        self._player.did("order", type(order).__name__, order)

    def __getattr__(self, name):
        return lambda *given: self._player.call(name, tape.arguments_of(name, given))


def check(lines):
    """Replay a recording, and compare the outcome with print mode's or with the case's outline."""
    player = Player(lines).play()
    header, messages = player.header, player.messages
    if "outline" in header:
        ours = _outline(player)
        assert len(ours) == len(header["outline"]), ours
        for step, pattern in zip(ours, header["outline"], strict=True):
            assert re.fullmatch(pattern, step, re.DOTALL), ours
        return

    form = Format(player.config)
    stdout = (b"".join(map(form.take, messages)) + form.end()).decode()
    failed = bool(form.result and form.result["is_error"])
    code = player.error.exit_code if player.error else int(failed)
    if player.config.output_format == "text":
        ours, theirs = _steady(stdout), _steady("".join(player.printed))
    else:
        printed = [tape.gist(json.loads(line)) for line in stdout.split("\n") if line]
        ours, theirs = _steady(printed), _steady(player.printed)
        # Print mode writes these from a queue of their own, so they have no place among the rest.
        assert _control(ours) == _control(theirs)
        ours, theirs = ([m for m in each if not _is_control(m)] or "" for each in (ours, theirs))
    # The files, the requests and stderr are not the Run's doing.
    outcomes = Outcome(code, ours, "", {}, []), Outcome(header["code"], theirs, "", {}, [])
    assert_same(*outcomes, header["lacking"])


def _outline(player):
    steps = []
    for message in player.messages:
        if message["type"] == "result":
            steps.append(f"result: {message.get('result', message.get('errors', [''])[0])}")
        elif message["type"] == "control_response":
            response = message["response"]
            steps.append(f"{response['request_id']}: {response.get('error', 'success')}")
    return steps + ([f"{type(player.error).__name__}: {player.error}"] if player.error else [])


def _is_control(message):
    return message["type"].startswith("control_")


def _control(messages):
    return sorted(filter(_is_control, messages), key=json.dumps)


def _steady(value):
    text = _PREFIXES.sub("", json.dumps(tape.redact(_reword(value))))
    for pattern, stand_in in _RANDOM:
        text = re.sub(pattern, stand_in, text)
    return json.loads(text)
