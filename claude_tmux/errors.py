"""What can go wrong, sorted by who is to blame. Each message says what to do next."""


class ClaudeTmuxError(Exception):
    """The base of all our errors. The command exits with `exit_code`."""

    exit_code = 2


class UsageError(ClaudeTmuxError, ValueError):
    """The caller asked for something that cannot be done."""


class InputError(UsageError):
    """A mistake that print mode refuses too, and so with its exit code."""

    exit_code = 1


class StartupError(ClaudeTmuxError):
    """Claude Code, or a terminal for it, would not start. No request was made."""


class CLINotFoundError(StartupError):
    """There is no Claude Code to run."""


class ProcessError(ClaudeTmuxError):
    """Claude Code ended before the run did."""

    exit_code = 1


class SignalError(ClaudeTmuxError):
    """We were told to stop, or whoever was reading our output went away."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + number


class RunTimeoutError(ClaudeTmuxError, TimeoutError):
    """The run outlasted its `timeout`."""

    exit_code = 124


class ControlError(ClaudeTmuxError):
    """A control request, ours or the caller's, could not be served. The conversation goes on."""
