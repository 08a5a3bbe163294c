"""Whatever an allowed person wrote or pointed at is in the turn, or a note names it."""

import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.agents import echo, texts
from threadwise import File, Limits, Question
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.testing import Sandbox

ROOM_FOR_FILES = 100
GRAPH = File("graph.png", b"graph", "image/png")


@frozen
class Earlier:
    sender: str
    length: int
    file_bytes: int
    is_deleted: bool


earlier_posts = st.builds(
    Earlier,
    st.sampled_from(["ann", "bo", "eve", "alerts"]),
    st.sampled_from([0, 0, 0, 5000]),
    st.sampled_from([0, 10, 60, ROOM_FOR_FILES + 1]),
    st.sampled_from([False, False, False, True]),
)


@settings(max_examples=60, deadline=None)
@given(
    st.sampled_from(["matrix thread", "matrix reply", "mattermost thread"]),
    st.lists(earlier_posts, min_size=1, max_size=4),
    st.sampled_from(["allowed", "anyone"]),
)
def test_nothing_that_is_pointed_at_is_dropped_in_silence(way, earlier, context_from):
    platform, how = way.split()
    earlier = earlier if how == "thread" else earlier[:1]
    options = {"allow": ["ann", "bo"], "allow_bots": ["alerts"], "context_from": context_from}
    limits = Limits(inbound_file_bytes=ROOM_FOR_FILES)
    with Sandbox(echo, platform, limits=limits, **options) as bot:
        posts = []
        for n, each in enumerate(earlier):
            files = [File(f"file{n}.png", bytes([n]) * each.file_bytes)] * bool(each.file_bytes)
            text = f"word{n}".ljust(each.length, ".")
            posts.append(bot.say(each.sender, text, files=files, thread=posts[0] if n else None))
        for post, each in zip(posts, earlier, strict=True):
            if each.is_deleted and how == "thread" and post is not posts[0]:
                bot.delete(post)
        place = {"thread" if how == "thread" else "reply_to": posts[0]}
        turn = bot.say("ann", "so?", mention=True, files=[GRAPH], **place).turn

    notes = " ".join(line.text for line in turn.context if line.kind == "note")
    lines = {line.id: line for line in turn.context}
    files = {file.name: file.data for file in turn.message.files}
    assert (turn.message.text, files["graph.png"]) == ("so?", b"graph")
    assert sum(map(len, files.values())) <= ROOM_FOR_FILES
    for n, post in enumerate(posts):
        is_stranger = "eve" in post.sender
        if post.deleted or (is_stranger and context_from == "allowed"):
            assert f"word{n}" not in repr(turn)
            assert f"file{n}" not in repr(turn)
            assert n or "withheld" in notes
            continue
        assert lines[post.id].untrusted == is_stranger
        assert lines[post.id].text.startswith(f"word{n}")
        assert post.text in lines[post.id].text or "is cut at" in notes
        for file in post.files:
            assert files.get(file.name) == file.data or file.name in notes


def test_a_file_comes_once_the_roots_first_and_a_note_names_those_past_ten():
    with Sandbox(echo, "matrix") as bot:
        root = bot.say("bo", "", files=[GRAPH])
        replies = [bot.say("bo", "", files=[File(str(n), b"x")], thread=root) for n in range(11)]
        turn = bot.say("ann", "so?", mention=True, thread=root, reply_to=replies[5]).turn
    assert [file.name for file in turn.message.files] == ["5", "graph.png", "10", *"9876432"]
    assert turn.context[-1].text.endswith("Left out: '1', '0'")


@pytest.mark.parametrize("has_thread_files", [True, False])
def test_rules_of_ones_own_decide_what_comes_of_a_thread(has_thread_files):
    class Own:
        def __init__(self, rules):
            self._rules = rules

        def __getattr__(self, name):
            if name == "thread_files":
                raise AttributeError(name)
            return getattr(self._rules, name)

        def thread_context(self, thread, before):
            return self._rules.thread_context(thread, before)[1:]

    class Derived(MatrixRules):
        def thread_context(self, thread, before):
            return super().thread_context(thread, before)[1:]

    sandbox = Sandbox(echo, "matrix")
    dialect = sandbox._server.dialect
    rules = dialect.rules
    dialect.rules = Derived(rules.policy, rules.identity) if has_thread_files else Own(rules)
    with sandbox as bot:
        root = bot.say("bo", "", files=[File("private", b"x")])
        bot.say("bo", "", files=[GRAPH], thread=root)
        turn = bot.say("ann", "so?", mention=True, thread=root).turn
    assert texts(turn.context) == ["(file: graph.png)"]
    assert turn.message.files == (GRAPH,) * has_thread_files


def test_an_allowed_bot_is_read_where_the_gateway_listens_and_not_answered(platform):
    with Sandbox(echo, platform, allow_bots=["alerts"], ambient_channels=["ops"]) as bot:
        assert bot.say("alerts", "unheard").verdict == "ignore"
        assert bot.say("alerts", "disk full", channel="ops").verdict == "observe"
        assert texts(bot.say("ann", "so?", mention=True, channel="ops").turn.context) == [
            "disk full"
        ]
        root = bot.say("ann", "watch it", mention=True)
        bot.say("alerts", "resolved", thread=root)
        assert texts(bot.say("ann", "and?", thread=root).turn.context) == ["resolved"]


def test_a_reply_in_a_mattermost_direct_chat_has_the_exchange_around_it_up_to_a_reset():
    with Sandbox(echo, "mattermost") as bot:
        for text in ("earlier", "!reset"):
            bot.say("ann", text, direct=True)
        answer = bot.say("ann", "one", direct=True).answer
        bot.say("ann", "two", direct=True)
        context = bot.say("ann", "about this", thread=answer).turn.context
    assert [(line.kind, line.text) for line in context[1:]] == [
        *(("thread", text) for text in ("one", "re: one", "two", "re: two")),
        ("quote", "re: one"),
    ]
    assert "earlier" not in repr(context)


def test_an_answer_to_a_question_brings_what_it_replies_to():
    async def agent(turn):
        return "thanks" if turn.choice else Question("Which graph?", options=())

    with Sandbox(agent, "matrix") as bot:
        picture = bot.say("ann", "", files=[GRAPH], direct=True)
        bot.say("ann", "this one", reply_to=picture)
        assert (bot.turns[-1].message.text, bot.turns[-1].message.files) == ("this one", (GRAPH,))
        assert bot.turns[-1].choice
