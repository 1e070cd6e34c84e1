"""The variables that a waiting Claude Code gets only with its call.

Job runners give each job its own values of these. Claude Code does not read them, and only passes
them on to tools and hooks.
"""

from __future__ import annotations

from claude_tmux.config import Config

# With this set as it starts, Claude Code reads git's state for its first request, not ahead of it.
NO_GIT = "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS"

_OF_JOB_RUNNERS = (
    *("PARALLEL_SEQ", "PARALLEL_JOBSLOT", "PARALLEL_PID", "PARALLEL_TMP", "PARALLEL_SSHHOST"),
    *("PARALLEL_SSHLOGIN", "PARALLEL_HOSTGROUPS", "PARALLEL_ARGHOSTGROUPS"),
    *("MAKELEVEL", "MAKEFLAGS", "MFLAGS", "MAKE_TERMOUT", "MAKE_TERMERR"),
    *("PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "JEST_WORKER_ID", "VITEST_WORKER_ID"),
    *("npm_lifecycle_event", "npm_lifecycle_script", "JOB_COMPLETION_INDEX"),
    *("SLURM_ARRAY_TASK_ID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_ID", "SLURM_TASK_PID"),
    *("GITHUB_ACTION", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE"),
    *("GITHUB_STEP_SUMMARY", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"),
)


def names(config: Config) -> list[str]:
    return [*_OF_JOB_RUNNERS, *config.warm_variables.replace(",", " ").split()]


def values(config: Config) -> dict[str, str]:
    return {name: config.env[name] for name in names(config) if name in config.env}
