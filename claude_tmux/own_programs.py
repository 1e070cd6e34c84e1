"""Starting one of our own modules as a program."""

from __future__ import annotations

import os
import sys


def python_command(module: str, *args: str) -> list[str]:
    """Runs a module's `main(*args)` with the least start-up, in any folder and environment."""
    # The first entry is the caller's folder or script's, which may hold anything; we are elsewhere.
    ours = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    code = f"import sys; sys.path = {[*filter(os.path.isabs, sys.path[1:]), ours]!a}; "
    code += f"from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-I", "-S", "-c", code, *args]


def bare_environment() -> dict[str, str]:
    """What a shell or Python cannot start without, and no secret."""
    return {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}
