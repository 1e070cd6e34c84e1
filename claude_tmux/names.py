"""The ids and names that both the launch and the rules use."""

import os

# Tools that wait for a person. Print mode does not offer them unless someone can answer.
NEED_A_PERSON = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"]
NOT_IN_PRINT_MODE = ["McpTaskCheck"]
SETTINGS_FILE = "claude-tmux-settings.json"  # which we give to each Claude Code that we start
TASK_NOTIFICATION = "task-notification"  # the origin of a turn that no caller began
PRINT_MODE_NAMES = {"Agent": "Task"}


def new_id() -> str:
    """A version 4 UUID. The `uuid` module takes longer to import than we take to start."""
    x = os.urandom(16).hex()
    return f"{x[:8]}-{x[8:12]}-4{x[13:16]}-a{x[17:20]}-{x[20:]}"


def is_id(text: str) -> bool:
    shape = [len(part) for part in text.split("-")]
    return shape == [8, 4, 4, 4, 12] and not text.lower().strip("0123456789abcdef-")
