"""The rules of a run: events in, print mode's messages and orders out. Nothing here does I/O."""
