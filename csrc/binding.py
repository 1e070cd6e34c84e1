"""Tells cffi how to build `claude_tmux.terminal._pty` from this folder."""

import sys
from pathlib import Path

from cffi import FFI

SOURCES = Path("csrc")  # setuptools runs at the project's root, and wants relative paths

header = (SOURCES / "terminal.h").read_text(encoding="utf-8")

ffi = FFI()
ffi.cdef("\n".join(line for line in header.splitlines() if not line.startswith("#")))
ffi.set_source(
    "claude_tmux.terminal._pty",
    '#include "terminal.h"',
    sources=sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    include_dirs=[str(SOURCES)],
    libraries=["util"] if sys.platform == "linux" else [],  # forkpty, before glibc 2.34
    extra_compile_args=["-pthread"],
    extra_link_args=["-pthread"],
    py_limited_api=True,
    optional=True,  # with no compiler the install goes on, and tmux is the terminal
)
