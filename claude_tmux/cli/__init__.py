"""The command: flags in, formats out."""
