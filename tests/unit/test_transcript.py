import json
import tempfile
from pathlib import Path

from hypothesis import given, strategies as st

from claude_tmux.claude.transcript import Follower, User, parse
from claude_tmux.claude.translator import Translator
from claude_tmux.codec import decode

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=6,
)
NOISE = st.sampled_from(
    [b"", b"not json", b'{"type":"new-kind","a":1}', b'{"type":"user"}', b"\xff"]
)


def user_line(text):
    record = {"type": "user", "message": {"content": text}, "later": {"field": 1}}
    return json.dumps(record, ensure_ascii=False).encode()


@given(st.lists(st.text() | NOISE, max_size=8), st.lists(st.integers(1, 60), min_size=1))
def test_records_come_whole_and_once_however_the_writes_fall(entries, sizes):
    data = b"".join((user_line(e) if isinstance(e, str) else e) + b"\n" for e in entries)
    before = user_line("from an earlier run") + b"\n"
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "t"), "wb", 0) as file:
        file.write(before)
        follower, read = Follower(file.name, len(before)), []
        for size in [*sizes, len(data)]:
            file.write(data[:size])
            data = data[size:]
            read += follower.read()
    assert [record.message.content for record in read] == [e for e in entries if isinstance(e, str)]


@given(st.text(st.sampled_from('\\ud8\ud83d\ude42"a')))
def test_half_a_pair_becomes_a_replacement_character(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert decode(json.dumps(text).encode()) == expected


def test_invalid_utf8_loses_no_record():
    record = parse(b'{"type":"user","message":{"content":"a\xffb"}}')
    assert isinstance(record, User)
    assert record.message.content == "a\ufffdb"


@given(
    st.sampled_from(["user", "assistant", "system", "attachment", "queue-operation"]), JSON, JSON
)
def test_an_odd_record_breaks_nothing(kind, content, other):
    stamp = {"timestamp": "2027-01-01T00:00:00.000Z"}
    prompt = {"type": "user", "message": {"content": "go"}, "permissionMode": "default", **stamp}
    odd = {
        "type": kind,
        "message": {"content": content, "usage": other},
        "attachment": other,
        **stamp,
    }
    end = {"type": "system", "subtype": "turn_duration", **stamp}
    translator, events = Translator("default"), []
    for record in filter(None, (parse(json.dumps(each).encode()) for each in (prompt, odd, end))):
        events += translator.translate(record, 0)
    assert events[-1].reason == "answer"
