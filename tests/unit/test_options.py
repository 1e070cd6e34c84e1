import re
import subprocess

import pytest
from hypothesis import given, strategies as st

from claude_tmux import flags
from claude_tmux.argv import parse
from claude_tmux.config import Config, replace
from claude_tmux.errors import UsageError

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
PASSED = [flag for flag in flags.PRINT_MODE if flag.role == flags.PASSED]


def read(*argv, **env):
    return parse(list(argv), env, ".")


def test_the_table_has_every_flag_that_claude_code_lists(home, claude_path):
    text = subprocess.run(
        [claude_path, "--help"], env=home.env, capture_output=True
    ).stdout.decode()
    rows = re.findall(r"(?m)^  ((?:-[\w-]+,? ?)+)(<\S+>|\[\S+\])?", text)
    assert len(rows) > 50
    for names, value in rows:
        for name in re.findall(r"-[\w-]+", names):
            assert name in flags.FLAGS
            if name not in ("-h", "--help"):
                assert arity(flags.FLAGS[name].value) == arity(value), name


def arity(value):
    return (bool(value), value.startswith("["), "..." in value)


@given(TEXT)
def test_any_text_is_a_prompt_after_two_dashes(text):
    assert read("--allowedTools", "Bash", "--", text).prompt == text


@given(st.lists(st.tuples(st.sampled_from(PASSED), TEXT, st.booleans()), max_size=6))
def test_any_text_is_a_value(choices):
    argv, expected = ["go"], {}
    for flag, value, joined in choices:
        expected.setdefault(flag.name, []).extend([value] if flag.value else [])
        if not flag.value:
            argv.append(flag.names[-1])
        elif joined or flag.value.startswith("["):
            argv.append(f"{flag.name}={value}")
        else:
            argv += [flag.names[-1], value]
    options = read(*argv)
    assert options.prompt == "go"
    for name, values in expected.items():
        default = getattr(Config, field := flags.FLAGS[name].field, ())
        kept = values if default == () else values[-1:]
        assert list(options.given(field) or ()) == kept or kept == [default]


@given(st.lists(st.sampled_from([*flags.FLAGS, "--", "-", "--x", "-px", "1", "json"]) | TEXT))
def test_any_command_line_is_read_or_refused(argv):
    try:
        options = read(*argv)
    except UsageError as error:
        assert str(error)
    else:
        assert all(word.startswith("--") for word in options.unknown), "it could be a subcommand"
        assert all(flags.BY_FIELD[field].role == flags.PASSED for field in options.others)


def test_short_flags():
    options = read("-pcmhaiku", "-o", "json", "go")
    assert (options.continue_conversation, options.output_format) == (True, "json")
    assert options.others == {"model": ("haiku",)}


def test_each_flag_that_we_carry_out_has_a_field():
    handled = [flag.field for flag in flags.FLAGS.values() if flag.role == flags.HANDLED]
    assert [field for field in handled if not hasattr(Config, field)] == []


def test_a_config_cannot_be_changed_or_misspelt():
    with pytest.raises(TypeError):
        read().watch = True
    with pytest.raises(AttributeError, match="wach"):
        replace(read(), wach=True)


def test_unknown_flags_are_passed_on():
    assert read("--a", "--b=c", "go", "--d", "e").unknown == ("--a", "--b=c", "--d=e")


def test_variables_stand_in_for_settings():
    options = read(
        "--timeout=1", CLAUDE_TMUX_TIMEOUT="2", CLAUDE_TMUX_KEEP="1", CLAUDE_TMUX_TRUST="0"
    )
    assert (options.timeout, options.keep, options.watch, options.trust) == (1, True, True, False)
    with pytest.raises(UsageError, match="CLAUDE_TMUX_TRUST is 'maybe'"):
        read(CLAUDE_TMUX_TRUST="maybe")


@pytest.mark.parametrize(
    "size", ["80", "x24", "80x", "0x0", "80x24x1", "-80x24", "80x5000", "８０ｘ"]
)
def test_a_bad_size(size):
    with pytest.raises(UsageError, match="COLSxROWS"):
        read("--size", size)
