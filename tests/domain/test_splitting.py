import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from threadwise.domain.delivery.splitting import split, wire_size

words = st.text('abé語😀"\\', min_size=1, max_size=4)
lines = st.lists(words, min_size=1, max_size=25).map(" ".join)
prose = st.lists(lines, min_size=1, max_size=4).map("\n".join)
code = st.tuples(st.sampled_from(["```", "~~~", "````"]), st.sampled_from(["", "py"]), prose).map(
    lambda block: f"{block[0]}{block[1]}\n{block[2]}\n{block[0]}"
)
documents = st.lists(prose | code, max_size=6).map("\n\n".join)
limits = st.fixed_dictionaries(
    {"max_characters": st.integers(64, 300), "max_bytes": st.none() | st.integers(90, 400)}
)
soup = st.lists(
    st.sampled_from(["```", "~~~", "`", "\n", " ", "x", "語" * 9, "\r\n", "\u200d", "\1" * 9]),
    max_size=150,
).map("".join)


def labelled_words(markdown):
    """Each word, with whether an independent parser puts it in a code block, and in which language."""
    return [
        (word, token.type, token.info)
        for token in MarkdownIt().parse(markdown)
        if token.type in ("fence", "inline")
        for word in token.content.split()
    ]


@given(documents, limits)
def test_every_word_stays_in_order_and_inside_or_outside_its_code_block(text, limits):
    chunks = split(text, **limits)
    assert [word for chunk in chunks for word in labelled_words(chunk)] == labelled_words(text)


@given(documents, limits)
def test_every_chunk_closes_its_fences(text, limits):
    for chunk in split(text, **limits):
        assert labelled_words(f"{chunk}\n\nafter")[-1] == ("after", "inline", "")


@given(documents | soup | st.text(), limits)
def test_chunks_respect_both_limits_and_are_never_blank(text, limits):
    for chunk in split(text, **limits):
        assert chunk.strip()
        assert len(chunk) <= limits["max_characters"]
        assert len(chunk.encode()) <= wire_size(chunk) <= (limits["max_bytes"] or 10**6)


@given(soup, limits)
def test_even_in_broken_markdown_no_letter_is_lost(text, limits):
    assert "".join(split(text, **limits)).count("語") >= text.count("語")


@given(documents, st.integers(0, 2000))
def test_a_growing_text_changes_only_its_last_chunks(text, length):
    so_far = split(text[:length], max_characters=100)[:-2]
    assert split(text, max_characters=100)[: len(so_far)] == so_far


def test_a_cut_prefers_a_paragraph_to_a_line():
    first = "one " * 12 + "end"
    assert split(f"{first}\n\ntwo\n{'three ' * 8}", max_characters=70)[0] == first


def test_a_word_longer_than_a_message_is_cut_but_not_inside_a_letter():
    chunks = split("e\u0301" * 100, max_characters=65)
    assert "".join(chunks) == "e\u0301" * 100
    assert {chunk[0] for chunk in chunks} == {"e"}


def test_indentation_in_code_survives_a_cut():
    chunks = split("```py\n" + "    return value\n" * 10 + "```", max_characters=64)
    assert all(chunk.startswith("```py\n    return value") for chunk in chunks)


def test_a_limit_too_small_for_a_fence_is_refused():
    with pytest.raises(ValueError, match="at least 64"):
        split("text", max_characters=10)
