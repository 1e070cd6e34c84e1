"""Print mode's protocol, which every front end speaks to a run: prompts, messages and requests."""
