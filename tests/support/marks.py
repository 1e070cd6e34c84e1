import shutil
import sys

import pytest

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX system")
needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
