"""The format of a recording, and what is kept out of one.

A recording is a JSON-lines file. Its first line has the call's `args` and `env`. The lines with a
`printed` key are print mode's output. The others are what crossed a Run's boundaries, in order:

    given to the Run                               done by the Run
    input    a message of the client's             call   of the driver, with `arguments`
    end      of the input, or why it was bad       order  for the driver to obey
    event    for `receive`, with its `fields`      said   a message that a client may wait for
    return   from a call: a `value` or an `error`
    state    the driver's attributes have changed
    fault    the driver reports an `error`
"""

import json
import re
from pathlib import Path

import msgspec

from claude_tmux import errors
from claude_tmux.claude.driver import Restart
from claude_tmux.rules import events as ev

FOLDER = Path(__file__).with_name("recordings")
ROOT = "ROOT"  # in place of the throwaway home's path
LEFT_OUT = "[left out]"
LONGEST = 260  # characters. No case has a longer text of its own.
AWAITED = ("result", "control_request", "control_response")

_NOTIFICATION = re.compile(r"<task-notification>.*?</task-notification>", re.DOTALL)
_NOTIFICATION_FIELD = re.compile(r"<(task-id|tool-use-id|output-file|status|summary)>.*?</\1>")
_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
# How those of Claude Code's instructions to the model begin that are too short to go by length.
_INSTRUCTION = re.compile(r"The user doesn't want|Your response above|\[Tool call did not")


def path_of(name):
    return FOLDER / (re.sub(r"\W+", "-", name.lower().replace("'", "")) + ".jsonl")


def load(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def dump(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def plain(value):
    """JSON for a value. Fields at their defaults are left out, so a new one changes nothing."""
    if not isinstance(value, msgspec.Struct):
        return json.loads(json.dumps(value))
    return {
        field.encode_name: plain(getattr(value, field.name))
        for field in msgspec.structs.fields(value)
        if field.name != "at" and getattr(value, field.name) != _default(field)
    }


def struct(name, fields):
    return msgspec.convert(fields, getattr(ev, name))


def pack(error):
    return {"type": type(error).__name__, "text": str(error), **getattr(error, "fields", {})}


def unpack(packed):
    fields = dict(packed)
    name, text = fields.pop("type"), fields.pop("text")
    return Restart(text, **fields) if name == "Restart" else getattr(errors, name)(text)


def changes(config, first):
    """How the config of a restart differs from that of the first start."""
    return {name: v for name, v in vars(config).items() if v != getattr(first, name)}


def arguments_of(name, given):
    """A call's arguments, as far as they are compared."""
    if name == "open":
        return plain(given[0])  # the relay's plan
    if name == "deliver":
        return {"text": given[0].text, "is_busy": given[1]}
    return {str(index): plain(value) for index, value in enumerate(given)}


def redact(value):
    """Without Claude Code's own prompts. Of a notification, the fields that the rules read stay."""
    if isinstance(value, dict):
        return {key: redact(each) for key, each in value.items()}
    if isinstance(value, list):
        return [redact(each) for each in value]
    if not isinstance(value, str):
        return value
    if found := notifications(value):
        return found
    value = _REMINDER.sub(LEFT_OUT, value)
    if len(value) > LONGEST or _INSTRUCTION.search(value):
        return LEFT_OUT + "\n" * value.endswith("\n")  # the text format adds one
    return value


def notifications(text):
    kept = (
        "".join(field[0] for field in _NOTIFICATION_FIELD.finditer(notification))
        for notification in _NOTIFICATION.findall(text)
    )
    return "".join(f"<task-notification>{fields}</task-notification>" for fields in kept)


def gist(message):
    """A control message's own words. Print mode adds ids, catalogues and hints for a display."""
    if message["type"] == "control_response":
        response = message["response"]
        return {"type": "control_response", "to": response["request_id"], "is": response["subtype"]}
    if message["type"] == "control_request":
        request = message["request"]
        if request["subtype"] == "hook_callback":
            request = request | request["input"]
            names = ("callback_id", "hook_event_name", "tool_name", "tool_input", "prompt")
        else:
            names = ("subtype", "tool_name", "input", "tool_use_id")
        return {"type": "control_request", **{n: request[n] for n in names if n in request}}
    return message


def _default(field):
    has_factory = field.default_factory is not msgspec.NODEFAULT
    return field.default_factory() if has_factory else field.default
