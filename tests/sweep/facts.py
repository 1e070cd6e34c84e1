"""Turns a run into a set of facts: lines such as `request main max_tokens = 64000`.

Two runs are compared as sets, so a difference names itself and one pattern can explain it.
"""

import json
import re
from collections import Counter

_RANDOM = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\d{4}-\d\d-\d\dT[\d:.-]+Z?", "TIME"),
    (r"toolu_\d+|\b(req|msg)_\d+", "ID"),
    (r"\b(a?[0-9a-f]{16,}|b(?=[a-z]*\d)[0-9a-z]{8})\b", "ID"),
    (r"((?<=tasks/)|(?<=<task-id>)|(?<=ID: )|(?<=task_id = ))\w+", "ID"),
    (r"((?<=askId = )|(?<=tool-results/)|(?<=shell-snapshots/)|(?<=plans/))[\w-]+", "ID"),
    (r"(?i)((?<=duration_ms: )|(?<=<duration_ms>)|(?<=pid=)|(?<=socks/)|(?<=sessions/))\d+", "N"),
    (r'(?<="duration_ms":)\d+', "N"),
    (r"claude-tmux-\d+/[\w-]+", "RUN"),
    (r"\d{13}|(?<=localhost:)\d+", "N"),
    (r"(?<=cc_version=)[\w.]+|(?<=cch=)\w+", "N"),  # a digest of the first message
    ("StructuredAnswer", "StructuredOutput"),
]
_VARYING = re.compile(r"(_ms|Ms|[sS]econds|_last_response|timestamp|content-length)$")

# What docs/differences.md promises of each message on stdout.
_SHOWN = {
    "init": "model permissionMode tools mcp_servers skills agents plugins output_style cwd",
    "assistant": "message.content message.model parent_tool_use_id",
    "user": "message.content parent_tool_use_id tool_use_result",
    "result": "subtype is_error result errors num_turns stop_reason terminal_reason total_cost_usd"
    " permission_denials structured_output api_error_status modelUsage",
    "informational": "content",
    "task_notification": "status",
}
_PROGRESS = {
    *("background_tasks_changed", "hook_progress", "task_progress", "task_updated"),
    *("thinking_tokens", "tool_progress", "notification", "session_title_changed", "ui_invalidate"),
}


def of_run(done, requests, written, gone, posts, left):
    yield f"exit = {done.code}"
    yield from _flat("stderr", done.stderr)
    yield from _stdout(done)
    yield from _requests(requests)
    for name, text in written.items():
        yield from _file(name, text)
    yield from (f"removed {name}" for name in gone)
    yield from _posts(posts)
    yield from (f"left {command}" for command in left)


def scrubbed(found, places):
    text = "\n".join(found)
    for name, place in places.items():
        text = text.replace(place, name).replace(place.removeprefix("http://"), name)
    text = text.replace(re.sub(r"[^A-Za-z0-9]", "-", places["<root>"]), "<root>")
    for pattern, stand_in in _RANDOM:
        text = re.sub(pattern, stand_in, text)
    return set(text.split("\n"))


def loop_of(request):
    if not request.tools:
        return "aside"
    return "sub" if "SUBTASK" in json.dumps(request.body["messages"][0]) else "main"


def _flat(name, value):
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flat(f"{name}.{key}", "N" if _VARYING.search(key) else each)
    elif isinstance(value, list):
        for each in value:
            yield from _flat(name, each)
    else:
        text = f"{value:.9g}" if isinstance(value, float) else str(value)
        yield from (f"{name} = {line}" for line in text.splitlines() if line.strip())


def _counts(name, things):
    return (f"{name} {thing} count = {count}" for thing, count in Counter(things).items())


def _stdout(done):
    if not done.stdout.startswith('{"'):
        yield f"stdout = {done.stdout!r}"
        return
    kinds = []
    for message in done.messages:
        kind = message["subtype"] if message["type"] == "system" else message["type"]
        kinds += [] if kind in _PROGRESS else [kind]
        for path in _SHOWN.get(kind, "").split():
            value = message
            for key in path.split("."):
                value = value.get(key)
            if value is not None:
                yield from _flat(f"stdout {kind} {path}", value)
    yield from _counts("stdout", kinds)


def _requests(requests):
    yield from _counts("request", map(loop_of, requests))
    for request in requests:
        name, body = f"request {loop_of(request)}", dict(request.body)
        headers = {key.lower(): value.split(",") for key, value in request.headers.items()}
        yield from _flat(f"{name} header", headers)
        for tool in body.pop("tools", []):
            yield from _flat(f"{name} tool {tool.get('name')}", tool)
        for message in body.pop("messages"):
            content = message["content"]
            content = [{"type": "text", "text": content}] if isinstance(content, str) else content
            yield from _flat(f"{name} {message['role']} message", content)
        yield from _flat(f"{name} body", body)


def _file(name, text):
    yield f"file {name}"
    if name.startswith("home/ran/"):
        yield from _counts(f"file {name}", ["line"] * text.count("\n") * (name != "home/ran/env"))
    elif name.startswith("home/") and not re.search(r"settings[\w.]*json$|\.md$", name):
        return  # the rest of the home is Claude Code's own bookkeeping, compared by name
    for piece in text.splitlines() if name.startswith("home/ran/") else [text]:
        try:
            yield from _flat(f"file {name} content", json.loads(piece))
        except ValueError:
            yield from _flat(f"file {name} content", piece)


def _posts(posts):
    events = []
    for path, header, body in posts:
        yield f"posted {path} with header {header}"
        if not path.startswith("/v1/"):
            yield from _flat(f"posted {path}", body)
        for record in _under("logRecords", body):
            values = {a["key"]: [*a["value"].values(), ""][0] for a in record["attributes"]}
            events.append(name := values["event.name"])
            yield from (f"otel event {name} has {key}" for key in values)
            yield from _flat(f"otel event {name} prompt", values.get("prompt", ""))
            yield from _flat(f"otel event {name} source", values.get("source", ""))
        yield from (f"otel metric {metric['name']}" for metric in _under("metrics", body))
        yield from (f"otel span {span['name']}" for span in _under("spans", body))
    yield from _counts("otel event", events)


def _under(key, value):
    if isinstance(value, dict):
        yield from value.get(key, [])
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from _under(key, each)
