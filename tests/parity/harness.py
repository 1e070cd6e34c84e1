"""Runs one scenario through `claude -p` and through us, each in a fresh home, and compares."""

import json
import re
import sys
from dataclasses import dataclass, field

import pytest
from differences import (
    ADDED,
    LEFT_OUT,
    ONLY_IN_ONE_MODE,
    OTHERWISE,
    REWORDED,
    UNORDERED,
    UNSEEN,
    VARYING,
)
from support.leftovers import assert_nothing_is_left, run_folders
from support.mounts import under_policy

from claude_tmux.testing import Command, Home, StandIn

STREAM = ("--output-format", "stream-json", "--verbose")
JSON = ("--output-format", "json")

_RANDOM = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\b(a[0-9a-f]{16}|b(?=[a-z]*\d)[0-9a-z]{8})\b", "TASK"),
    (r"(?<=tasks/)\w+(?=\.output)|(?<=<task-id>)\w+|(?<=ID: )b\w{8}", "TASK"),
    (r'(?<=ask_id": ")\w+|(?<=askId": ")\w+', "TASK"),
    (r"toolu_\d+", "CALL"),
    (r"(?<=duration_ms: )\d+|(?<=<duration_ms>)\d+|(?<=127\.0\.0\.1:)\d+", "N"),
    (r"(?<=recurring job )\w+|(?<=ID: )(req|msg)_\d+", "N"),
    ("(mcp__caller__)?StructuredAnswer", "StructuredOutput"),
]


@dataclass
class Scenario:
    args: tuple = ()
    script: tuple = ()
    default: object = "OK"
    stdin: str | bytes = b""
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    policy: dict | None = None  # managed settings
    earlier: tuple = ()  # argument lists that `claude -p` runs first
    plugins_are_off: bool = False
    lacking: tuple = ()  # fields that only this scenario is without


@dataclass
class Outcome:
    code: int
    stdout: object
    stderr: str
    files: dict
    requests: list


def run(scenario, claude, backend=None):
    """Run print mode, or with a `backend`, us."""
    with StandIn() as api, Home(api.url) as home:
        home.env |= scenario.env
        if scenario.plugins_are_off:
            home.switch_plugins_off()
        for name, content in scenario.files.items():
            home.write(name, content)
        command = print_mode = Command(home, claude, "-p")
        if backend:
            ours = ("-m", "claude_tmux", "--claude-path", claude, "--backend", backend)
            command = Command(home, sys.executable, *ours)
        if scenario.policy is not None:
            command.argv = (*under_policy(home, scenario.policy), *command.argv)
        for args in scenario.earlier:
            assert print_mode(*args).code == 0
        api.script(*scenario.script)
        api.default = scenario.default
        done = command(*scenario.args, stdin=scenario.stdin)
        if backend:
            assert_nothing_is_left(home)
            assert run_folders(home) == []

        def scrub(value):
            text = json.dumps(value).replace(json.dumps(str(home.root))[1:-1], "ROOT")
            text = text.replace(re.sub(r"[^A-Za-z0-9]", "-", str(home.root)), "ROOT")
            for pattern, stand_in in _RANDOM:
                text = re.sub(pattern, stand_in, text)
            return _reword(json.loads(text))

        is_json = done.stdout.startswith(('{"', "[{")) and "--output-format" in scenario.args
        paths = (path for path in home.project.rglob("*") if path.is_file())
        files = {str(path.relative_to(home.project)): path.read_text() for path in paths}
        stdout = [json.loads(line) for line in done.stdout.split("\n") if line] if is_json else None
        requests = [_gist(request) for request in api.requests if request.prompt != "quota"]
        # Each request holds its own history, and those of subagents come in no fixed order.
        requests = sorted(scrub(requests), key=json.dumps)
        return Outcome(done.code, *scrub([stdout or done.stdout, done.stderr, files]), requests)


def assert_same(ours, theirs, lacking=()):
    assert (ours.code, ours.files) == (theirs.code, theirs.files), ours.stderr
    assert ours.requests == theirs.requests
    if isinstance(theirs.stdout, str):
        assert ours.stdout == theirs.stdout
        # A refusal is in print mode's words. A warning need only be there.
        assert ours.stderr == theirs.stderr or (theirs.stdout and ours.stderr and theirs.stderr)
        return
    mine, expected = (_comparable(o.stdout, lacking) for o in (ours, theirs))
    assert [_kind(m) for m in mine] == [_kind(m) for m in expected]
    found = [
        difference
        for message, reference in zip(mine, expected, strict=True)
        for difference in _differences(message, reference, _name(message), lacking)
    ]
    assert not found, "\n".join(found)


def _gist(request):
    """What the user and the tools said to the model, and what it may do.

    Whatever else must reach the model, in a file or a system prompt, holds a `marker-word`.
    """
    said = []
    for message in request.body["messages"]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            text = block.get("text", block.get("content", block.get("input")))
            is_reminder = isinstance(text, str) and text.startswith("<system-reminder>")
            if message["role"] != "system" and not is_reminder and _reword(text) != "":
                said.append(text)
    mentions = re.findall(r"marker-\w+", json.dumps(request.body))
    tools = sorted(re.sub(*_RANDOM[-1], name) for name in request.tools)
    model = request.body["model"]
    return {"model": model, "said": said, "markers": sorted(set(mentions)), "tools": tools}


def _reword(value):
    if isinstance(value, str):
        for pattern in REWORDED:
            value = re.sub(pattern, "", value)
        return value
    if isinstance(value, dict):
        return {key: _reword(each) for key, each in value.items()}
    return [_reword(each) for each in value] if isinstance(value, list) else value


def _kind(message):
    return message.get("subtype") or message["type"]


def _comparable(messages, lacking):
    messages = messages[0] if isinstance(messages[0], list) else messages
    kept = [dict(m) for m in messages if _kind(m) not in UNSEEN and _kind(m) not in lacking]
    for init in (message for message in kept if _kind(message) == "init"):
        for name in {"tools", "skills", "agents", "slash_commands"} & set(init):
            init[name] = sorted(set(init[name]) - ONLY_IN_ONE_MODE.get(name, set()))
        if "plugins" in init:
            init["plugins"] = [p for p in init["plugins"] if p.get("path") != "builtin"]
    # The transcript has this a moment after the request, and our model answers at once.
    for result in [message for message in kept if message["type"] == "result"][:-1]:
        for figures in result["modelUsage"].values():
            figures.pop("maxOutputTokens", None)
    return sorted(kept, key=lambda m: (*UNORDERED, _kind(m)).index(_kind(m)))


def _name(message):
    return "result" if message["type"] == "result" else _kind(message)


def _differences(ours, theirs, path, lacking):
    def is_listed(patterns, key):
        return key in lacking or any(re.fullmatch(each, f"{path}.{key}") for each in patterns)

    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in theirs | ours:
            if key not in ours and not is_listed(LEFT_OUT, key):
                yield f"{path}.{key}: only print mode has it, as {theirs[key]!r:.200}"
            elif key not in theirs and not is_listed([ADDED], key):
                yield f"{path}.{key}: only we have it, as {ours[key]!r:.200}"
            elif (
                key in ours and key in theirs and not (key in VARYING or is_listed(OTHERWISE, key))
            ):
                yield from _differences(ours[key], theirs[key], f"{path}.{key}", lacking)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for pair in zip(ours, theirs, strict=True):
            yield from _differences(*pair, path, lacking)
    elif ours != (pytest.approx(theirs, abs=1e-9) if isinstance(theirs, float) else theirs):
        yield f"{path}: ours is {ours!r:.500}, and print mode's {theirs!r:.500}"
