"""Rendering output as text."""

import pytest
from hypothesis import given, settings, strategies as st

from claude_tmux.terminal.screen import render

SIZE = (20, 4)


@pytest.mark.parametrize(
    "sequence",
    [
        b"\x1b[>1u",  # kitty's keyboard protocol: push, pop, query
        b"\x1b[<u",
        b"\x1b[?u",
        b"\x1b[>4;2m",
        b"\x1b[>0q",
        b"\x1b[?2026$p",
        b"\x1b[?2026h",
        b"\x1b[?6n",
        b"\x1b[2 q",
        b"\x1b[4:3m",
        b"\x1b[38;2;1;2;3m",
        b"\x1b_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\",
        b"\x1b]8;;https://example.com\x07",
        b"\x1b]11;?\x1b\\",
        b"\x1bP+q544e\x1b\\",
        b"\x1b(B\x0f",
    ],
)
def test_a_sequence_that_draws_nothing_leaves_no_trace(sequence: bytes) -> None:
    assert render(b"a" + sequence + b"b", SIZE) == "ab"


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("Trust\x1b[7Gthis\x1b[1Cone", "Trust this one"),
        ("❯ No\r\n  Yes\x1b[1A\r \x1b[2;1H❯", "  No\n❯ Yes"),
        ("gone\x1b[2K\rhere", "here"),
        ("shell\x1b[?1049hfull", "full"),
        ("1\r\n2\r\n3\r\n4\r\n5", "2\n3\n4\n5"),
        ("1\r\n2\r\n3\r\n4\x1b[2;4r\x1b[2S", "1\n4"),
        ("1\r\n2\r\n3\r\n4\x1b[1;3r\x1b[T", "\n1\n2\n4"),
        ("日本\rx", "x本"),
        ("✔\ufe0f done", "✔ done"),
        ("a\u200db c", "ab c"),
        ("cut\x1b[38;2", "cut"),
        ("cut\x1b]0;tit", "cut"),
    ],
)
def test_layout(output: str, screen: str) -> None:
    assert render(output.encode(), SIZE) == screen


PIECES = [b"\x1b", b"\x1b[", b"\x1b]", b"?", b";", b"0", b"9", b"\r\n", "日".encode(), b"\xc2\x9b"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=2), max_size=40))
def test_it_recovers_from_anything(pieces: list[bytes]) -> None:
    assert render(b"".join(pieces) + b"\x1b[2J\x1b[Hok", SIZE).strip() == "ok"
