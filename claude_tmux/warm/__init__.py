"""Warm calls: a daemon keeps Claude Code running, and thin clients borrow it.

    client, remote     the command's end of a call, and the library's
    rendezvous, wire   finding or starting the daemon, and talking to it
    powers             what a caller and its daemon must have in common
    daemon, service    the daemon's start, and its life
    guest              the daemon's end of a call
    pool               which Claude Code serves a call: one of the `spares`, one of the live
                       `conversations`, or a new one. A `loan` tells it when to start spares.
    standby            a parked Claude Code, and the shelf that it waits on
    shape, snapshot,   whether it is still the one that a cold call would start: by its flags,
    git, bookmark      its files, its repository and its transcript

Whatever is in doubt is a *miss*, and the call gets a new Claude Code.
"""


class Miss(Exception):
    """Why a call cannot have a Claude Code that is already running."""
