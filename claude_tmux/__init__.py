"""A drop-in for `claude -p` that runs the real, interactive Claude Code."""

__version__ = "0.1.0"
