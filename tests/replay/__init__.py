"""Real runs, recorded once and replayed through the rules and the Run with no process.

    PYTHONPATH=tests python -m replay.record [NAME...]

records the cases of cases.py into recordings/. Do that after a change to the events, to the calls
that a Run makes of its driver, or to the pinned Claude Code. tape.py describes the files.
"""

import sys
from pathlib import Path

# The parity suite's modules import each other by their bare names.
sys.path.append(str(Path(__file__).parents[1] / "parity"))
