import shutil
import sys

import pytest

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX system")
slow = pytest.mark.slow
needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


def quick(*chosen, others):
    """Parameters: these in every run, and the others only with --matrix."""
    rest = (each for each in others if each not in chosen)
    return [*chosen, *(pytest.param(each, marks=pytest.mark.matrix) for each in rest)]
