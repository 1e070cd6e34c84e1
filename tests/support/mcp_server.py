"""A small MCP server on stdio. Its argument, if any, is how many seconds it takes to start."""

import json
import sys
import time

TOOLS = {
    "echo": lambda given: f"echo: {given.get('text')}",
    # A permission prompt tool: it allows what mentions "fine", with a change of its own.
    "approve": lambda given: json.dumps(
        {"behavior": "allow", "updatedInput": {"command": "touch approved"}}
        if "fine" in json.dumps(given["input"])
        else {"behavior": "deny", "message": f"not {given['tool_name']}"}
    ),
}


def config(*args, name="lab"):
    """A value for --mcp-config, or the content of .mcp.json."""
    return {"mcpServers": {name: {"command": sys.executable, "args": ["-I", __file__, *args]}}}


def answer(method, params):
    if method == "initialize":
        info = {"serverInfo": {"name": "lab", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": params["protocolVersion"], **info}}
    if method == "tools/list":
        tools = [{"name": n, "description": n, "inputSchema": {"type": "object"}} for n in TOOLS]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        text = TOOLS[params["name"]](params["arguments"])
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


if __name__ == "__main__":
    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
