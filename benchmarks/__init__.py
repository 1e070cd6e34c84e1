"""Timings beside `claude -p`, on Linux. Run `python -m benchmarks --help`."""
