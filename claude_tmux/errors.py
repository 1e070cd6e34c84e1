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


class RunTimeoutError(ClaudeTmuxError, TimeoutError):
    """The run outlasted its `timeout`."""

    exit_code = 124
