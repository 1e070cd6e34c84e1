"""Shorthands for scripts and settings."""

import json

from claude_tmux.testing import Failure, ToolUse

ENDLESS_CONTEXT = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "100000000"}
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}


def usage_limit(reset):
    limit = {"status": "rejected", "reset": str(int(reset)), "representative-claim": "five_hour"}
    return Failure(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()})


def colour_question(*more):
    options = [{"label": label, "description": label} for label in ("Teal", "Rust")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    return ToolUse("AskUserQuestion", {"questions": [question, *(question | m for m in more)]})


def bash(command, **more):
    return ToolUse("Bash", {"command": command, **more})


def write(name, content="x"):
    return ToolUse("Write", {"file_path": name, "content": content})


def agent(prompt, background=False):
    fields = {"description": "help", "prompt": prompt, "subagent_type": "general-purpose"}
    return ToolUse("Agent", {**fields, "run_in_background": background})


def structured(**output):
    """A call of the tool for structured output, under whichever name it is offered."""
    return lambda request: ToolUse(next(t for t in request.tools if "Structured" in t), output)


def hooks(**commands):
    """Settings with one command hook for each event. A dict is JSON for the hook to print."""

    def hook(command):
        command = command if isinstance(command, str) else f"echo '{json.dumps(command)}'"
        return [{"hooks": [{"type": "command", "command": command}]}]

    return {"hooks": {event: hook(command) for event, command in commands.items()}}
