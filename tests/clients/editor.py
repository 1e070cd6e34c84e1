"""As much of an editor as it takes to talk to an adapter, over the Agent Client Protocol."""

import itertools
import json
import queue
import subprocess
import threading
from concurrent.futures import Future

_PATIENCE = 20  # seconds


class Editor:
    def __init__(self, process):
        self.updates = []
        self.questions = queue.Queue()  # each a request for permission, and how to answer it
        self._process = process
        self._replies = {}
        self._numbers = itertools.count(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.ask("initialize", protocolVersion=1, clientCapabilities={})

    def open(self, folder, servers=()):
        opened = self.ask("session/new", cwd=str(folder), mcpServers=list(servers))
        self.session = opened["sessionId"]
        return opened

    def begin(self, text):
        prompt = [{"type": "text", "text": text}]
        return self.start("session/prompt", sessionId=self.session, prompt=prompt)

    def prompt(self, text):
        return self.begin(text).result(_PATIENCE)["stopReason"]

    def cancel(self):
        self._send(method="session/cancel", params={"sessionId": self.session})

    def set(self, method, **params):
        return self.ask(f"session/set_{method}", sessionId=self.session, **params)

    def question(self):
        return self.questions.get(timeout=_PATIENCE)

    def answer(self, question, kind):
        option = next(o for o in question["params"]["options"] if o["kind"] == kind)
        outcome = {"outcome": "selected", "optionId": option["optionId"]}
        self._send(id=question["id"], result={"outcome": outcome})

    @property
    def text(self):
        chunks = (u for u in self.updates if u["sessionUpdate"] == "agent_message_chunk")
        return "".join(update["content"].get("text", "") for update in chunks)

    def ask(self, method, **params):
        return self.start(method, **params).result(_PATIENCE)

    def start(self, method, **params):
        number = next(self._numbers)
        reply = self._replies[number] = Future()
        self._send(id=number, method=method, params=params)
        return reply

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(3)
        except subprocess.TimeoutExpired:  # as an editor does: not every adapter exits by itself
            self._process.terminate()
            self._process.wait()
        self._reader.join()

    def _send(self, **message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _read(self):
        for line in self._process.stdout:
            match json.loads(line):
                case {"method": "session/update", "params": {"update": update}}:
                    self.updates.append(update)
                case {"method": "session/request_permission"} as question:
                    self.questions.put(question)
                case {"method": _, "id": number}:
                    self._send(id=number, error={"code": -32601, "message": "not served"})
                case {"id": number, "error": error}:
                    self._replies.pop(number).set_exception(RuntimeError(error))
                case {"id": number, "result": result}:
                    self._replies.pop(number).set_result(result)
        for reply in self._replies.values():
            reply.set_exception(EOFError("the adapter has exited"))
