"""A run owns one conversation, across Claude Code's processes and its own clients.

The package cannot be called `run`, which is a function of the library.
"""
