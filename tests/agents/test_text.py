import json

from hypothesis import example, given
from hypothesis import strategies as st

from agents.text import StreamFilter, clean, mask

SECRET = "sk-sk-0123456789"
PIECES = st.lists(st.sampled_from([SECRET, SECRET[:5], SECRET[5:], "s", "sk-", " a ", "\0", "\ud83d", "\ude00", "é"]))


def test_cleaning_touches_only_nul_and_lone_surrogates():
    assert clean("a\0b\ud800c\u202e\r\n\t😀") == "a\ufffdb\ufffdc\u202e\r\n\t😀"


def test_a_secret_is_masked_as_json_or_a_url_would_echo_it():
    secret = 'p/a"ss w'
    echoes = [secret, json.dumps(secret), r"p\/a\"ss w", "p%2Fa%22ss%20w"]
    assert mask("|".join(echoes), [secret, ""]) == '[secret]|"[secret]"|[secret]|[secret]'


@given(PIECES, st.integers(1, 9))
@example([SECRET[:5], SECRET], 1)
def test_a_stream_reads_the_same_however_it_is_cut(pieces, size):
    text, stream = "".join(pieces), StreamFilter([SECRET])
    read = "".join(stream.feed(text[at : at + size]) for at in range(0, len(text), size)) + stream.flush()
    assert read == clean(text).replace(SECRET, "sk-[secret]")


def test_a_word_that_ends_as_the_secret_begins_is_not_held_back():
    assert StreamFilter([SECRET]).feed("Let me ask") == "Let me ask"


@given(st.lists(st.sampled_from(["first-secret", "second-secret-x", "sec", "ret", " "])), st.integers(1, 9))
def test_several_secrets_are_masked_wherever_a_stream_is_cut(words, size):
    secrets, text = ["first-secret", "second-secret-x"], "".join(words)
    cut, whole = StreamFilter(secrets), StreamFilter(secrets)
    shown = "".join(cut.feed(text[at : at + size]) for at in range(0, len(text), size)) + cut.flush()
    assert shown == whole.feed(text) + whole.flush()
    assert not any(secret in shown for secret in secrets)
