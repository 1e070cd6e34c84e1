"""Prefixes that give a command its own view of the file system. The machine's is left alone."""

import subprocess
import sys

import pytest


def after_mounting(commands):
    prefix = ("unshare", "-m", "sh", "-c", f'{commands} && exec "$@"', "sh")
    if sys.platform != "linux" or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount here")
    return prefix


def under_policy(home, settings):
    """As on a machine with these managed settings."""
    home.write(home.root / "etc/claude-code/managed-settings.json", settings)
    return after_mounting(f'mount -t overlay -o "lowerdir={home.root}/etc:/etc" none /etc')
