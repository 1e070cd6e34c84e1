"""What can go wrong, sorted by who is to blame. Each message says what to do next."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ClaudeTmuxError(Exception):
    """The base of all our errors. The command exits with `exit_code`."""

    exit_code = 2


class UsageError(ClaudeTmuxError, ValueError):
    """The caller asked for something that cannot be done."""


class InputError(UsageError):
    """A mistake that print mode refuses too, and so with its exit code."""

    exit_code = 1


class CLIConnectionError(ClaudeTmuxError):
    """There is no Claude Code to talk to."""


class StartupError(CLIConnectionError):
    """Claude Code, or a terminal for it, would not start. No request was made."""


class CLINotFoundError(StartupError):
    """There is no Claude Code to run."""


class ProcessError(ClaudeTmuxError):
    """Claude Code ended before the run did."""

    exit_code = 1
    stderr: str | None = None  # a terminal has no such stream: the message has the screen


class ResultError(ProcessError):
    """The run ended with an error result, which is `data`."""

    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        self.data = data
        self.subtype: str | None = data.get("subtype")
        self.errors: list[str] = data.get("errors") or []
        self.result: str | None = data.get("result")
        self.api_error_status: int | None = data.get("api_error_status")
        self.terminal_reason: str | None = data.get("terminal_reason")
        self.session_id: str | None = data.get("session_id")

    def __str__(self) -> str:
        return f"the run failed: {'; '.join(self.errors) or self.result or self.subtype}"


class CLIJSONDecodeError(ClaudeTmuxError):
    """A message, which is `line`, is longer than the library's `max_buffer_size`."""

    line = ""


class SignalError(ClaudeTmuxError):
    """We were told to stop, or whoever was reading our output went away."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + number


class QuietStop(UsageError):
    """A signal came between turns, which is how an SDK ends a session. Nothing has failed."""

    def __init__(self, signal: SignalError) -> None:
        super().__init__()
        self.exit_code = signal.exit_code


class RunTimeoutError(ClaudeTmuxError, TimeoutError):
    """The run outlasted its `timeout`."""

    exit_code = 124


class ControlError(ClaudeTmuxError):
    """A control request, ours or the caller's, could not be served. The conversation goes on."""


class HungUpError(ControlError):
    """The other end of the control protocol can no longer answer."""


ClaudeSDKError = ClaudeTmuxError  # the official SDK's name for it
