"""A stand-in for the Messages API that follows a script and records what it is asked."""

from __future__ import annotations

import itertools
import json
import re
import socket
import threading
from collections import deque
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from claude_tmux.testing.script import Cut, Failure, Pause, Reply, Request, Step, Thinking, ToolUse

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class StandIn:
    """Serves the Messages API on loopback, for the length of a `with` block.

    Each request takes the next step of the script, and `default` once the script has run out.
    A step is a string, a block, a `Reply`, a `Failure`, or a function from the `Request` to
    one of those.
    """

    def __init__(self, *steps: Step, default: Step = "OK") -> None:
        self.default = default
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.script(*steps)
        self._server = _Server(self)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def script(self, *steps: Step) -> None:
        """Start over with these steps, and forget the requests so far."""
        with self._changed:
            self.requests: list[Request] = []
            self._steps = deque(steps)

    def wait_for_requests(self, count: int = 1, timeout: float = 60) -> None:
        """Block until so many requests have arrived."""
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"only {len(self.requests)} of {count} requests arrived")

    def __enter__(self) -> StandIn:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._closed.set()
        socket.create_connection(self._server.socket.getsockname()).close()  # wakes `_serve`
        self._thread.join()
        self._server.server_close()

    def _serve(self) -> None:
        while not self._closed.is_set():
            self._server.handle_request()

    def _answer(self, request: Request) -> Reply | Failure:
        with self._changed:
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self.default
            self._changed.notify_all()
        answer = step(request) if callable(step) else step
        return answer if isinstance(answer, Reply | Failure) else Reply(answer)

    def _pause(self, pause: Pause) -> None:
        if isinstance(pause.until, threading.Event):
            pause.until.wait()
        else:
            self._closed.wait(pause.until)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, api: StandIn) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.serials = itertools.count(1)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would ask DNS for our name


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # an interrupted Claude Code hangs up mid-reply

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        size = int(self.headers["content-length"])
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        path = self.path.partition("?")[0]
        if path == "/v1/messages":
            self._converse(Request(json.loads(data), dict(self.headers)))
        elif vertex := re.search(r"/models/(claude-.*):(stream)?[rR]awPredict$", path):
            self._converse(Request({"model": vertex[1], **json.loads(data)}, dict(self.headers)))
        elif path == "/v1/messages/count_tokens":
            self._send(200, {"input_tokens": size // 4})
        else:
            self._fail(Failure(404, f"the stand-in does not serve {path}"))

    def _converse(self, request: Request) -> None:
        reply = self.server.api._answer(request)
        if isinstance(reply, Failure):
            self._fail(reply)
            return
        serial = f"{next(self.server.serials):06}"
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        usage |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
        message = {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**usage, "output_tokens": 1},
            **reply.fields,
        }
        ending = {"stop_reason": reply.stop_reason, "stop_sequence": None}
        headers = {"request-id": f"req_{serial}"}
        blocks = self._blocks(reply, serial)
        if not request.body.get("stream"):
            self._send(200, {**message, **ending, "usage": usage, "content": [*blocks]}, headers)
            return
        self._begin(200, "text/event-stream", {**headers, "transfer-encoding": "chunked"})
        self._stream({"type": "message_start", "message": message})
        for index, block in enumerate(blocks):
            self._stream(*({**event, "index": index} for event in _block_events(block)))
        self._stream({"type": "message_delta", "delta": ending, "usage": usage})
        self._stream({"type": "message_stop"})
        self.wfile.write(b"0\r\n\r\n")

    def _blocks(self, reply: Reply, serial: str) -> Iterator[Json]:
        for index, block in enumerate(reply.blocks):
            match block:
                case Pause():
                    self.server.api._pause(block)
                case Cut(text, pause):
                    *unfinished, _ = _block_events({"type": "text", "text": text})
                    self._stream(*({**event, "index": index} for event in unfinished))
                    self.server.api._pause(pause or Pause(0))
                    raise ConnectionResetError
                case Thinking(text):
                    yield {"type": "thinking", "thinking": text, "signature": "scripted"}
                case ToolUse(name, arguments):
                    call = f"toolu_{serial}_{index}"
                    yield {"type": "tool_use", "id": call, "name": name, "input": arguments}
                case _:
                    yield {"type": "text", "text": block}

    def _fail(self, failure: Failure) -> None:
        error = {"type": ERROR_TYPES.get(failure.status, "api_error"), "message": failure.message}
        self._send(failure.status, {"type": "error", "error": error}, failure.headers)

    def _send(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        self._begin(status, "application/json", {**(headers or {}), "content-length": len(data)})
        self.wfile.write(data)

    def _begin(self, status: int, content_type: str, headers: Json) -> None:
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, *events: Json) -> None:
        data = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def _block_events(block: Json) -> Iterator[Json]:
    """The events that stream one block, in pieces about as long as a real model's."""
    delta, key, blank = {
        "text": ("text_delta", "text", {"text": ""}),
        "thinking": ("thinking_delta", "thinking", {"thinking": "", "signature": ""}),
        "tool_use": ("input_json_delta", "partial_json", {"input": {}}),
    }[block["type"]]
    whole = block[key] if key in block else json.dumps(block["input"])
    deltas = [{"type": delta, key: whole[at : at + 100]} for at in range(0, len(whole), 100)]
    if "signature" in block:
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    yield {"type": "content_block_start", "content_block": {**block, **blank}}  # type: ignore[dict-item]
    yield from ({"type": "content_block_delta", "delta": piece} for piece in deltas)
    yield {"type": "content_block_stop"}
