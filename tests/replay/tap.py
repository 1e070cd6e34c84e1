"""`python -m replay.tap FILE ARGS...`: a Run with the real driver, whose boundaries are logged.

It is a process of its own so that it can be given a home and a managed policy, and be talked to
through pipes as `claude -p` is.
"""

import asyncio
import inspect
import os
import sys
from pathlib import Path

import msgspec

from claude_tmux.argv import parse
from claude_tmux.claude import driver
from claude_tmux.codec import decode, encode
from claude_tmux.errors import InputError
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.prompt import user_message
from replay import tape
from replay.hosting import host, until_idle


class Tap(Client):
    def __init__(self, config):
        self.config = config
        self.lines = []
        self._driver = None
        self._state = None

    def log(self, line):
        if self._driver:
            state = tape.plain({"lacks": self._driver.lacks, "preface": self._driver.preface})
            if state != self._state:
                self._state = state
                self.lines.append({"state": state})
        self.lines.append(tape.plain(line))

    def emit(self, message):
        if message["type"] in tape.AWAITED:
            self.log({"said": message["type"]})
        print(encode(message).decode(), flush=True)

    async def start(self, run, config):
        self.log({"call": "start", "arguments": tape.changes(config, self.config)})
        started = await driver.start(_Owner(run, self), config)
        self._driver, self._state = started, {"lacks": {}, "preface": ""}
        self.lines.append({"return": "start", "value": tape.plain(started.launched)})
        return _Logged(started, self)

    async def incoming(self):
        try:
            async for message in self._messages():
                self.log({"input": message})
                yield message
        except msgspec.DecodeError:
            self.log({"end": "a line is not JSON"})
            raise InputError("a line is not JSON") from None
        self.log({"end": None})

    async def _messages(self):
        if not self.config.streams_input:
            yield user_message(self.config.prompt or "")
            return
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        # As in a replay, the Run goes as far as it can before each line, and before their end.
        async for line in reader:
            await until_idle()
            yield decode(line)
        await until_idle()


class _Proxy:
    def __init__(self, real, tap):
        vars(self).update(_real=real, _tap=tap)

    def __getattr__(self, name):
        return getattr(self._real, name)

    def __setattr__(self, name, value):
        setattr(self._real, name, value)


class _Owner(_Proxy):
    def receive(self, event):
        self._tap.log({"event": type(event).__name__, "fields": tape.plain(event)})
        self._real.receive(event)

    def fail(self, error):
        self._tap.log({"fault": tape.pack(error)})
        self._real.fail(error)


class _Logged(_Proxy):
    """A driver, or its queries."""

    @property
    def queries(self):
        return _Logged(self._real.queries, self._tap)

    def obey(self, order):
        self._tap.log({"order": type(order).__name__, "arguments": tape.plain(order)})
        self._real.obey(order)

    def __getattr__(self, name):
        real = getattr(self._real, name)

        async def logged(*given):
            self._tap.log({"call": name, "arguments": tape.arguments_of(name, given)})
            try:
                value = await real(*given)
            except Exception as error:
                self._tap.log({"return": name, "error": tape.pack(error)})
                raise
            self._tap.log({"return": name, "value": tape.plain(value)})
            return value

        return logged if inspect.iscoroutinefunction(real) else real


def main(file, *args):
    tap = Tap(parse(list(args), dict(os.environ), os.getcwd()))
    asyncio.run(host(tap.config, tap.start, tap, tap.incoming()))
    Path(file).write_text(tape.dump(tap.lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
