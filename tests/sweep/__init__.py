"""Gives each documented option of Claude Code a value, and compares us with `claude -p`."""
