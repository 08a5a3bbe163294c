import pytest

from threadwise import File
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import exchange, merge_context
from threadwise.domain.conversation.quotes import unseen
from threadwise.domain.conversation.turn import Context, Conversation, HistoryEntry, Message, Turn


def line(kind, id="", text="hi"):
    return Context(kind=kind, id=id, text=text)


def test_a_turn_is_told_each_message_once_but_always_which_one_is_quoted():
    history = [HistoryEntry(role="user", text="", context=(line("ambient", "told"), line("note")))]
    thread = [line("thread", id_) for id_ in ("told", "new", "own")]
    rest = [line("ambient", "new"), line("note"), line("quote", "told")]
    assert merge_context(thread, rest, history=history, message_id="own") == (thread[1], *rest[1:])


def test_of_a_mails_quote_only_what_the_session_has_not_seen_is_told():
    history = [HistoryEntry(role="user", text="Asked", context=(line("quote", text="Told"),))]
    quotes = [line("quote", text="New\n> Asked\n>> Told"), line("quote", text="Told")]
    assert merge_context(quotes, history=history, message_id="m") == (line("quote", text="New"),)


@pytest.mark.parametrize(
    ("extra", "kept"), [(0, "t123"), (1, "t23"), (20_000, "t23"), (20_001, "t3")]
)
def test_past_the_size_limit_the_oldest_ambient_lines_give_way(extra, kept):
    lines = [line("thread", "t", "a" * extra), *(line("ambient", n, "a" * 20_000) for n in "123")]
    assert "".join(each.id for each in merge_context(lines, history=[], message_id="m")) == kept


def test_history_keeps_both_sides_and_remembers_files_by_name():
    files, context = (File("a.txt", b"a"),), (line("note"),)
    turn = Turn(
        **{"id": "t", "attempt": 1, "session": "s", "platform": "email", "account": "email"},
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id="m", sender="ann", sender_name="Ann", text="Look", files=files),
        context=context,
    )
    asked = HistoryEntry(
        role="user", sender_name="Ann", text="Look\n(file: a.txt)", context=context
    )
    assert exchange(turn, Answer(files=files)) == [
        asked,
        HistoryEntry(role="assistant", text="(file: a.txt)"),
    ]
    assert exchange(turn, Answer(closing="Stopped.")) == [asked]


@pytest.mark.parametrize(
    ("quoted", "new"),
    [
        ("Bo wrote:\n\nOne\n\nTwo\n\nBot wrote:\n\nKnown text", "Bo wrote:\n\nOne\n\nTwo"),
        ("One\n\n> KNOWN\n> text.", "One"),
        ("One\n-- \nTwo", "One\n\nTwo"),
        ("-----Original Message-----\n小明写道：\nKnown text", ""),
        (
            "On Monday, 2 March 2026 at 10:15:07 GMT, Bo Peter\nLee <bo@x.org> wrote:\nKnown text",
            "",
        ),
        ("Ask bo@x.org\nabout all of these:\nKnown text", None),
        ("Ask Bo\nabout these:\nKnown text", None),
        ("From: a\nSent: b\nTo: c\nCc: d\nDate: e\nSubject: f\nKnown text", ""),
        ("From: a\nSent: b\nTo: c\nCc: d\nDate: e\nSubject: f\nAmount: 5", None),
        ("From: a\nKnown text\nAmount: 5", None),
        ("Amount: 5", None),
    ],
)
def test_attributions_and_quoted_headers_are_no_news_but_stay_with_what_is(quoted, new):
    assert unseen(quoted, ["Known text", "more"]) == (quoted if new is None else new)
