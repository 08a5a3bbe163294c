"""An answer reaches its readers as it was written, and pings no channel."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from threadwise.adapters.markdown import to_html
from threadwise.domain import MattermostPolicy, split
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import lay_out
from threadwise.domain.inputs.text import fenced
from threadwise.domain.mattermost.mentions import without_channel_pings
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.testing.servers.mattermost.mentions import _names as notified_by_the_stand_in

HEADER = "| name | size |\n| --- | ---: |"
EVERYONE = {"@all", "@here", "@channel"}


def posts(text, limit):
    layout = MattermostRules(MattermostPolicy(allow="*"), "bot", "bot", limit).layout
    return [part.text for part in lay_out(Answer(text=text), layout)]


# fmt: off
@pytest.mark.parametrize("text", [
    "`npm install @here/maps-kit`", "``a ` @all``", "`a\n@all`", "desk@all-hands.example",
    "@all-rounder", "@here.com", "@channel_ops", "me@here", "https://example.org/@all-things",
    "see https://example.org/@all.", "(http://localhost:8000/@here/x)", "www.example.org/@channel",
    "[docs](https://example.org/a_(b)/@here/x)", '![a](/@all "@here")', "<https://example.org/@all>",
    "    npm i @here/x", "1. Run:\n   ```sh\n   npm i @here/x\n\n   @all\n   ```",
    "- a\n  - b\n    ~~~\n    @all\n    ~~~", "> ```\n> @all\n> ```", "x[0][1] and `@here`",
])
def test_what_would_ping_nobody_is_left_alone(text):
    assert without_channel_pings(text) == text


@pytest.mark.parametrize("text", [
    "@^all-", "end.@^here", "a-@^all-b", "npm i @^here/maps-kit", "**@^Channel**", "\\@^all", "`@^all",
    "\\`@^all`", "`a\n\n@^all`", "`a\n- @^all`", "`a\n> @^all`", "``@^all`", "[@^all](https://example.org)",
    "[https://example.org/@^all](x)", "](@^all)", "[a [b](c) d](@^all)", "ssh://example.org/@^all",
    "https://a_b.example/@^all", "https://example.org/` @^all `", "https://example.org/<@^all",
    "a\n    @^all", "- a\n\n    @^all", "- a\n\n    - b\n\n        @^all", "- ```\n@^all",
    "```\na\r```\r@^all", "a\n    ```\n```\n@^all", "@^all-:smile:", "@^all&#138;", "&commat;^here",
    '[a](b "`") @^all `', "[a]: `\n@^all `", "@^all\0x",
])
def test_what_would_ping_is_defused_at_the_caret(text):
    assert without_channel_pings(text.replace("^", "")) == text.replace("^", "\u200b")
# fmt: on


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=60).map("".join)


@given(soup("@all", "@here-x", " `a b @all c` ", "word " * 5, "x" * 30, "\n\n", "\n\n    ", "`"))
def test_no_cut_lays_a_ping_bare(text):
    for post in posts(text, 64):
        assert len(post) <= 64
        assert EVERYONE.isdisjoint(notified_by_the_stand_in(post))


@given(soup("@all ", "@ann ", "\n", "\r", "```", "`" * 12, "~~~", "    ", "x" * 40, "a|b\n-|-\n"))
def test_fenced_text_notifies_nobody_however_it_is_cut(text):
    for post in posts(fenced(text), 100):
        assert not [*notified_by_the_stand_in(post)]
        assert "@\u200b" not in post


def rows(count):
    return [f"| row {n} | {n} |" for n in range(count)]


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("words", [5, 10, 21, 23])
def test_a_table_that_fits_one_message_is_not_cut(gap, words):
    intro, table = " ".join(["word"] * words), "\n".join([HEADER, *rows(5)])
    assert split(f"{intro}{gap}{table}", max_characters=120) == [intro, table]


@given(st.integers(1, 40), st.integers(64, 300))
def test_each_part_of_a_long_table_has_the_header_and_whole_rows(count, limit):
    chunks = split("\n".join([HEADER, *rows(count), "", "After."]), max_characters=limit)
    tables = [chunk.removesuffix("After.").strip() for chunk in chunks if chunk != "After."]
    assert all(table.startswith(f"{HEADER}\n") for table in tables)
    assert [row for table in tables for row in table.split("\n")[2:]] == rows(count)


@given(soup("|", "a|b\n-|-\n", "\n", "```", "語" * 9, " ", "-"), st.integers(64, 200))
def test_broken_tables_lose_nothing_and_keep_the_limit(text, limit):
    chunks = split(text, max_characters=limit)
    assert all(len(chunk) <= limit for chunk in chunks)
    assert "".join(chunks).count("語") >= text.count("語")


def test_a_table_in_code_is_code():
    chunks = split(fenced("\n".join([HEADER, *rows(20)])), max_characters=100)
    assert "".join(chunks).count(HEADER) == 1


# fmt: off
@pytest.mark.parametrize("text", [
    "$a*b + c*d$", "$a *b* c$", r"so $\{x\}_1 + \{y\}_2$.", r"$$ a \\ *b* $$", r"\(a_{1} * b_{2}\)",
    r"\[ x^*y^* \]", "2*3*4", "(a+b)*(c+d)*e", "x**2 + y**2", "$[a](b)$",
])
def test_a_formula_is_shown_as_written(text):
    assert to_html(text) == f"<p>{text}</p>"


@pytest.mark.parametrize("text", [
    "$5 and **more** than $10", "**$5** or **$10**", "**5$** or **6$**", "*$HOME* and *$PATH*",
    "$5 for `a$`", r"\[1\] and \$*a*\$", "**bold**text", "`$a*b$`",
])
def test_prices_and_escapes_are_no_formulas(text):
    assert to_html(text) == MarkdownIt().render(text).strip()
# fmt: on


@pytest.mark.parametrize(("opening", "closing"), [("$$", "$$"), ("\\[", "\\]")])
def test_a_formula_on_lines_of_its_own_keeps_them(opening, closing):
    formula = f"{opening}\na \\\\\n- b\n=\nc\n{closing}\n"
    assert to_html(f"So:\n{formula}") == f"<p>So:</p>\n<pre><code>{formula}</code></pre>"


@pytest.mark.parametrize("margin", ["", "> "])
@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| $|x|$ | 2 |", ["$|x|$", "2"]),
        ("| `a | b` | 2 |", ["<code>a | b</code>", "2"]),
        ("| 1 | 2 | 3 |", ["1", "2 | 3"]),
        ("1 | 2 | 3", ["1", "2 | 3"]),
        ("| `a \\| b` | 2 |", ["<code>a | b</code>", "2"]),
        ("| $5 | 6$ |", ["$5", "6$"]),
    ],
)
def test_a_row_with_more_bars_than_columns_loses_nothing(margin, row, cells):
    table = "\r\n".join(margin + line for line in ("| a | b |", "|-|-|", row))
    assert re.findall("<td>(.*)</td>", to_html(table)) == cells


@pytest.mark.parametrize("text", ["[call](tel:123)", "[y](docs/a.md)", "[z](//example.org)"])
def test_a_link_that_may_not_be_followed_stays_as_written(text):
    assert to_html(text) == f"<p>{text}</p>"


def test_a_list_of_sources_is_shown():
    html = to_html('See [1].\n\n[1]: https://example.org/a\n[<b>]: https://example.org/b "B"')
    assert 'See <a href="https://example.org/a">1</a>.' in html
    assert '[&lt;b&gt;]: <a href="https://example.org/b">https://example.org/b</a> B' in html
