"""Python functions as Claude's tools: as much of an MCP server as that takes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import (
    Any,
    Generic,
    Literal,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from claude_tmux.codec import Json

T = TypeVar("T")
Handler = Callable[[Any], Awaitable[Json]]

_METHOD_NOT_FOUND = -32601


class ToolAnnotations(TypedDict, total=False):
    title: str
    readOnlyHint: bool
    destructiveHint: bool
    idempotentHint: bool
    openWorldHint: bool
    maxResultSizeChars: int


@dataclass
class SdkMcpTool(Generic[T]):
    name: str
    description: str
    input_schema: type[T] | Json
    handler: Callable[[T], Awaitable[Json]]
    annotations: ToolAnnotations | None = None


def tool(
    name: str,
    description: str,
    input_schema: type | Json,
    annotations: ToolAnnotations | None = None,
) -> Callable[[Handler], SdkMcpTool[Any]]:
    """Make a tool of an async function that takes its arguments and returns `{"content": [...]}`.

    `input_schema` is a dict of types by name, a `TypedDict`, or a JSON Schema. A string in
    `Annotated` describes an argument.
    """
    return lambda handler: SdkMcpTool(name, description, input_schema, handler, annotations)


class ToolServer:
    def __init__(self, name: str, version: str, tools: Sequence[SdkMcpTool[Any]]) -> None:
        self._about = {"serverInfo": {"name": name, "version": version}}
        self._handlers = {each.name: each.handler for each in tools}
        self._listing = {each.name: _describe(each) for each in tools}

    async def handle(self, message: Json) -> Json:
        """The JSON-RPC response to a message. That to a notification goes nowhere."""
        envelope = {"jsonrpc": "2.0", "id": message.get("id")}
        result: Json
        match message.get("method"), message.get("params", {}):
            case "initialize", {"protocolVersion": version}:
                result = {**self._about, "protocolVersion": version, "capabilities": {"tools": {}}}
            case "ping", _:
                result = {}
            case "tools/list", _:
                result = {"tools": list(self._listing.values())}
            case "tools/call", {"name": name} as call if name in self._handlers:
                result = await self._call(name, call.get("arguments") or {})
            case method, _:
                error = {"code": _METHOD_NOT_FOUND, "message": f"cannot serve {method}"}
                return {**envelope, "error": error}
        return {**envelope, "result": result}

    async def _call(self, name: str, arguments: Json) -> Json:
        """A tool's failure is the model's to deal with, and does not end the run."""
        import jsonschema_rs  # slow to load

        try:
            schema = self._listing[name]["inputSchema"]
            jsonschema_rs.validate(schema, arguments, validate_formats=False)
            outcome = await self._handlers[name](arguments)
        except jsonschema_rs.ValidationError as error:
            fault = f"Input validation error: {error.message}"
        except Exception as error:
            fault = str(error)
        else:
            return {"content": outcome.get("content", []), "isError": bool(outcome.get("is_error"))}
        return {"content": [{"type": "text", "text": fault}], "isError": True}


class McpSdkServerConfig(TypedDict):
    type: Literal["sdk"]
    name: str
    instance: ToolServer


def create_sdk_mcp_server(
    name: str, version: str = "1.0.0", tools: Sequence[SdkMcpTool[Any]] | None = None
) -> McpSdkServerConfig:
    """A value for `mcp_servers`, whose tools run in this process."""
    return {"type": "sdk", "name": name, "instance": ToolServer(name, version, tools or [])}


def _describe(tool: SdkMcpTool[Any]) -> Json:
    hints: Json = {**(tool.annotations or {})}
    entry: Json = {"name": tool.name, "description": tool.description}
    if limit := hints.pop("maxResultSizeChars", None):
        entry["_meta"] = {"anthropic/maxResultSizeChars": limit}
    return {**entry, "inputSchema": _schema(tool.input_schema), "annotations": hints}


def _schema(given: type | Json) -> Json:
    if isinstance(given, dict):
        if isinstance(given.get("type"), str):
            return given
        given = cast(Any, TypedDict)("Arguments", given)
    schema = msgspec.json.schema(given)
    name = schema.pop("$ref").rpartition("/")[2]
    arguments: Json = {key: value for key, value in schema["$defs"][name].items() if key != "title"}
    for argument, hint in get_type_hints(given, include_extras=True).items():
        if description := next(_notes(hint), None):
            arguments["properties"][argument]["description"] = description
    return arguments | schema if b'"$ref"' in msgspec.json.encode(arguments) else arguments


def _notes(hint: object) -> Iterator[str]:
    """The strings that `Annotated` attaches to a type, which `NotRequired` may wrap."""
    yield from (note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str))
    if get_origin(hint) and len(inner := get_args(hint)) == 1:
        yield from _notes(inner[0])
