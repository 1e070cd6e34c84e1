"""Showing a terminal to a person, in a session of our own tmux server.

    program ──pty── host ──socket── pane ──tty── tmux server ── watchers

tmux only displays. A pane would run the program with the server's environment, limits and sandbox,
which are those of whichever caller came first. So a session can open at any time and be killed at
no cost, nothing secret passes through tmux, and the host decides which keys reach the program.
"""
