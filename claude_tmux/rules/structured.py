"""`--json-schema`: a tool through which the model gives its answer, as in print mode."""

from __future__ import annotations

from typing import NoReturn

import msgspec

from claude_tmux.codec import Json, decode
from claude_tmux.errors import InputError

# Claude Code reserves print mode's name for the tool. The model sees ours; the caller, theirs.
TOOL = "StructuredAnswer"
PRINT_MODE_TOOL = "StructuredOutput"
SERVER = "caller"  # which offers the tool where the relay cannot
MCP_TOOL = f"mcp__{SERVER}__{TOOL}"
ATTEMPTS = 5
NUDGE = f"Your answer counts only once you have called the {TOOL} tool. Call it now."


class Structured:
    def __init__(self, text: str) -> None:
        import jsonschema_rs

        try:
            schema = decode(text)
        except msgspec.DecodeError as error:
            raise InputError(f"Error: --json-schema is not valid JSON: {error}") from None
        if not isinstance(schema, dict):
            raise InputError("Error: --json-schema must be a JSON object")
        dialect = (
            jsonschema_rs.validator_for if "$schema" in schema else jsonschema_rs.Draft7Validator
        )
        try:
            self._validator = dialect(schema, validate_formats=False, retriever=_fetch_nothing)
        except jsonschema_rs.ValidationError as error:
            reason = error.message
            raise InputError(f"Error: --json-schema is not a valid JSON Schema: {reason}") from None
        self.tool = {
            "name": TOOL,
            "description": "Gives your final answer, in the format that the caller needs. "
            "You must end your work with exactly one call of this tool.",
            "inputSchema": schema,
            "mcp": False,
            "isReadOnly": True,
            "isDeferred": False,
        }

    def fault(self, output: Json) -> str | None:
        """What is wrong with an answer, for the model to read."""
        faults = [
            f"{''.join(f'/{step}' for step in error.instance_path) or 'root'}: {error.message}"
            for error in self._validator.iter_errors(output)
        ]
        return f"Output does not match required schema: {', '.join(faults)}" if faults else None


def _fetch_nothing(uri: str) -> NoReturn:
    raise LookupError("we fetch no $ref")


def as_in_print_mode(block: Json) -> Json:
    return {**block, "name": PRINT_MODE_TOOL} if block.get("name") in (TOOL, MCP_TOOL) else block
