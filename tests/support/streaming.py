"""Talking to a command over `--input-format stream-json`."""

import json
import subprocess

from claude_tmux.testing import finish

STREAMS = ("--input-format=stream-json", "--output-format=stream-json", "--verbose")


def user(text, **more):
    return {"type": "user", "message": {"role": "user", "content": text}, **more}


def control(subtype, **fields):
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": subtype, "request": request}


def lines(*messages):
    return "".join(f"{m if isinstance(m, str) else json.dumps(m)}\n" for m in messages).encode()


def responses(finished):
    found = [m["response"] for m in finished.messages if m["type"] == "control_response"]
    return {response["request_id"]: response for response in found}


def results(finished):
    return [message for message in finished.messages if message["type"] == "result"]


def read_until(process, kind):
    return next(m for m in map(json.loads, process.stdout) if m["type"] == kind)


def start(command, *messages, flags=()):
    process = command.start(*STREAMS, *flags, stdin=subprocess.PIPE, bufsize=0)
    process.stdin.write(lines(*messages))
    return process


class Session:
    """A dialogue, one step at a time. `seen` has all the output so far."""

    def __init__(self, command, *flags):
        self.process = start(command, flags=flags)
        self.seen = []

    def send(self, message):
        self.process.stdin.write(lines(message))

    def until(self, kind):
        for message in map(json.loads, self.process.stdout):
            self.seen.append(message)
            if message["type"] == kind:
                return message
        raise EOFError(self.process.stderr.read().decode())

    def turn(self, content, **fields):
        self.send(user(content, **fields))
        return self.until("result")

    def ask(self, subtype, **fields):
        self.send(control(subtype, **fields))
        while (response := self.until("control_response")["response"])["request_id"] != subtype:
            pass
        return response.get("response", {}) if response["subtype"] == "success" else response

    def answer(self, request, **fields):
        response = {"subtype": "success", "request_id": request["request_id"], "response": fields}
        self.send({"type": "control_response", "response": response})

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            self.process.terminate()
        self.finished = finish(self.process, b"")
