from functools import reduce

import pytest

from threadwise import File
from threadwise.domain.conversation.answer import Answer, BadOutput, Pace, extend, joined
from threadwise.domain.conversation.turn import Notice

FILE = File("a.txt", b"a", "text/plain")


def answer(*outputs):
    return reduce(extend, outputs, Answer())


def test_what_an_agent_yields_adds_up_and_is_made_storable():
    assert answer("a\0", FILE, Notice("n\ud800"), "b") == Answer(
        text="a\ufffdb", files=(FILE,), notices=("n\ufffd",)
    )


def test_an_answer_may_reach_its_limits_but_not_pass_them():
    full = answer("a" * 1_000_000, *[FILE] * 100)
    with pytest.raises(BadOutput, match="longer than 1,000,000 characters"):
        extend(full, "a")
    with pytest.raises(BadOutput, match="over 100 files or 100 MiB"):
        extend(full, FILE)
    heavy = answer(*[File("a", bytes(2**21))] * 50)
    with pytest.raises(BadOutput):
        extend(heavy, FILE)


def test_notices_are_cut_and_capped():
    assert answer(*[Notice("a" * 2000)] * 30).notices == ("a" * 999 + "…",) * 20


def test_anything_else_is_refused_by_its_type():
    with pytest.raises(BadOutput, match="not bytes"):
        answer(b"hi")


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("Text/CSV ; charset=utf-8; name=a/b", "text/csv"),
        *(
            (bad, "application/octet-stream")
            for bad in ("text", "/csv", "text/é", "text/a\r\nBcc: b")
        ),
    ],
)
def test_a_files_name_and_type_are_made_safe_for_headers(given, sent):
    assert answer(File("a\nb", b"", given), File(" ", b"", given)).files == (
        File("a b", b"", sent),
        File("file", b"", sent),
    )


@pytest.mark.parametrize(
    ("first", "second", "text"), [("a", "b", "a\n\nb"), ("a", "", "a"), ("", "b", "b")]
)
def test_folded_sends_are_paragraphs_with_all_their_files(first, second, text):
    assert joined(answer(first, FILE), answer(second, FILE)) == Answer(
        text=text, files=(FILE, FILE)
    )


def test_a_notice_that_just_fits_is_left_whole():
    assert answer(Notice("a" * 1000)).notices == ("a" * 1000,)


def test_fillers_run_out_unless_time_passes_or_the_answer_grows():
    def fillers_taken(pace, now, filler="", size=0):
        for count in range(100_000):
            try:
                pace = pace.after(filler, now, size=size)
            except BadOutput:
                return count
        return None

    assert fillers_taken(Pace(100), 100) == fillers_taken(Pace(100), 0) == 50_000
    assert fillers_taken(Pace(100), 102) == 52_000
    assert fillers_taken(Pace(0).after("a", 0).after(FILE, 0), 0) == 50_020
    assert fillers_taken(Pace(0), 0, size=9_000) == 5_000
    assert fillers_taken(Pace(0), 0, Notice("a" * 9_000)) == 5_000
