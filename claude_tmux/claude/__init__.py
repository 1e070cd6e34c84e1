"""All that we know of Claude Code: how to start it, talk to it and read what it writes."""
