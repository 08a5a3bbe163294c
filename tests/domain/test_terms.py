"""What the inspector's search takes for the same word."""

import pytest

from threadwise.domain.audit.terms import document, excerpt, matches, sought_in


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("İstanbul", "istanbul"),
        ("cafe", "CAFÉ"),
        ("Straße", "strasse"),
        ("한국어", "한국"),
        ("ｶﾞｽ", "ガス"),
    ],
)
def test_case_accents_and_width_make_no_difference(text, query):
    assert matches(document([], [text]), sought_in(query))
    assert excerpt(f"{'ß' * 100} {text}", query) == f"…{'ß' * 39} {text}"


def test_a_voiced_kana_is_another_letter():
    assert not matches(document([], ["ガス"]), sought_in("カス"))
