"""What macOS does differently, as far as it can be acted out here."""

import errno
import sys
from types import SimpleNamespace

import pytest
from support.marks import posix

from claude_tmux import sockets
from claude_tmux.claude import releases
from claude_tmux.host import security


def test_a_peer_that_has_gone_is_a_lost_connection(monkeypatch):
    def getsockopt(*_):
        raise OSError(errno.ENOTCONN, "Socket is not connected")

    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ConnectionError):
        sockets.peer_pid(SimpleNamespace(getsockopt=getsockopt))


@posix
@pytest.mark.parametrize("name", ["SSH_CONNECTION", *security.MACOS_SESSION])
def test_another_kind_of_login_gets_another_daemon(monkeypatch, name):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delenv(name, raising=False)
    before = security.own()
    monkeypatch.setenv(name, "other")
    assert security.own() != before


@pytest.mark.parametrize(
    ("release", "is_older"),
    [("2.1.99", True), ("2.1.340", False), ("2.10.0-beta", False), ("", False)],
)
def test_releases_compare_as_numbers(release, is_older):
    assert releases.is_before(releases.RELAY, release) == is_older
