"""The runs that are alive on this machine: their folders, their statuses and their processes."""

# Holds the run's name, in the environment of Claude Code and of all that it starts.
MARK = "CLAUDE_TMUX_RUN"

GRACE = 10  # seconds that Claude Code gets to save the conversation and exit
