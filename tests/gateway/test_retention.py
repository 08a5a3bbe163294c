import asyncio
from datetime import UTC, datetime

import pytest

from tests.support.agents import echo, texts
from threadwise import File, Later, Limits, Question, State
from threadwise.adapters.store import retention
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import index
from threadwise.adapters.store.schema import TABLES
from threadwise.domain.jobs import queueing
from threadwise.testing import MemoryAccount, Sandbox

DAY = 86_400


def row_counts(bot):
    return {
        table: bot._database._connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
        for table in TABLES
    }


def test_under_steady_load_the_store_stops_growing(platform):
    async def agent(turn):
        yield File("a", b"a")
        yield 1 / 0 if turn.message.text == "fail" else "ok"

    limits = Limits(record_retention_days=8, session_retention_days=10, agent_attempts=1)
    with Sandbox(
        agent, platform, limits=limits, ambient_channels=[f"c{n}" for n in range(30)]
    ) as bot:
        counts = []
        for day in range(30):
            bot.say("ann", "chatter", channel=f"c{day}", wait=False)
            bot.say("ann", "fail", mention=True, wait=False)
            bot.say("ann", "hi", mention=True, wait=False)
            bot.wait(DAY)
            counts.append(row_counts(bot))
        assert counts[15] == counts[29] != counts[5]


def test_a_session_outlasts_its_records_but_not_its_own_retention(platform):
    with Sandbox(echo, platform) as bot:
        bot.say("ann", "one", direct=True)
        bot.wait(31 * DAY)
        assert row_counts(bot)["jobs"] == 0
        assert texts(bot.say("ann", "two", direct=True).turn.history) == ["one", "re: one"]
        bot.stop()
        bot.wait(366 * DAY)
        bot.start()
        assert bot.say("ann", "three", direct=True).turn.history == ()


def test_a_full_queue_refuses_with_one_notice(platform, monkeypatch):
    async def slow(turn):
        await asyncio.sleep(10)
        return turn.message.text

    monkeypatch.setattr(queueing, "MAX_WAITING", 2)
    with Sandbox(slow, platform) as bot:
        for n in range(5):
            bot.say("ann", str(n), direct=True, wait=False)
        bot.wait()
        assert texts(bot.sent) == [
            "Too many messages are waiting here, so I am not taking more for now.",
            "0",
            "1",
        ]


def test_expiry_reaches_every_page_and_spares_what_is_new(platform, monkeypatch):
    monkeypatch.setattr(retention, "PAGE_ROWS", 2)
    limits = Limits(record_retention_days=8, session_retention_days=8)
    with Sandbox(echo, platform, limits=limits) as bot:
        bot.say("ann", "old", mention=True)
        after_one_turn = row_counts(bot)
        for person in ("bo", "cy", "di", "ed"):
            bot.say(person, "old", mention=True)
        bot.stop()
        bot.wait(9 * DAY)
        bot.start()
        bot.say("ann", "new", mention=True)
        bot.wait(2 * 3600)
        assert row_counts(bot) == after_one_turn


def remembered(bot):
    return dict(bot._database._connection.execute("SELECT key, value FROM memory"))


def test_nothing_is_remembered_of_an_unanswered_message_once_its_record_is_due(platform):
    with Sandbox(echo, platform, allow=["ann", "bo"]) as bot:
        bot.say("ann", "hi", mention=True)
        of_the_answered = remembered(bot)
        root = bot.say("bo", "lunch?")
        inside = bot.say("stranger", "yes", thread=root)
        bot.say("bo", "at noon", reply_to=inside)
        bot.wait(29 * DAY)
        assert any(root.sender in value for value in remembered(bot).values())
        bot.wait(2 * DAY)
        assert remembered(bot) == of_the_answered


@pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])
def test_what_is_remembered_of_answered_messages_outlasts_their_records(platform):
    with Sandbox(echo, platform) as bot:
        bot.say("ann", "one", **({} if platform == "email" else {"mention": True}))
        bot.say("ann", "two", reply_to=bot.sent[-1])
        before = remembered(bot)
        bot.wait(31 * DAY)
        assert before
        assert remembered(bot) == before


@pytest.mark.parametrize("platform", ["matrix", "mattermost", "email"])
@pytest.mark.parametrize("wish", [Later(20 * DAY, "ring"), Question("?", expires_seconds=30 * DAY)])
def test_what_waits_outlasts_retention_with_its_state_and_goes_afterwards(platform, wish):
    async def agent(turn):
        if turn.message.text == "begin":
            yield State("kept")
            yield wish

    limits = Limits(record_retention_days=8, session_retention_days=8)
    with Sandbox(agent, platform, limits=limits) as bot:
        root = bot.say("ann", "begin", mention=True)
        bot.wait(19 * DAY)
        bot.say("bo", "other traffic", mention=True)
        bot.stop()
        bot.wait(2 * DAY)
        bot.start()
        if isinstance(wish, Question):
            bot.say("ann", "yes", thread=root)
        bot.wait(2 * 3600)
        assert [(turn.session, turn.state) for turn in bot.turns[2:]] == [(root.session, "kept")]
        recorded = "SELECT 1 FROM messages WHERE session = ? AND seq = 1"
        assert bot._database._connection.execute(recorded, [root.session]).fetchone()
        bot.wait(9 * DAY)
        counts = row_counts(bot)
        assert [counts[table] for table in ("states", "timers", "questions", "jobs")] == [0] * 4


def test_a_send_for_later_is_on_record_from_when_it_leaves(platform):
    with Sandbox(echo, platform, limits=Limits(record_retention_days=8)) as bot:
        bot.send("hi", to="general", at=datetime.fromtimestamp(bot._clock.now() + 20 * DAY, UTC))
        bot.wait(27 * DAY)
        assert (texts(bot.sent), row_counts(bot)["jobs"]) == (["hi"], 1)
        bot.wait(2 * DAY)
        assert row_counts(bot)["jobs"] == 0


def test_a_pause_and_what_was_said_during_it_outlast_every_retention():
    limits = Limits(record_retention_days=8, session_retention_days=8)
    with Sandbox(echo, "mattermost", limits=limits) as bot:
        for text in ("one", "!pause", "meanwhile"):
            bot.say("ann", text, direct=True, wait=False)
            bot.wait(1)
        bot.wait(9 * DAY)
        assert bot.say("ann", "still?", direct=True, wait=False).verdict == "observe"
        bot.say("ann", "!resume", direct=True)
        bot.wait(DAY / 2)
        assert texts(bot.say("ann", "two", direct=True).turn.context) == ["meanwhile", "still?"]
        bot.wait(8 * DAY)
        assert row_counts(bot)["observed"] == 0


def test_what_a_mail_quotes_during_a_pause_is_kept_as_long_as_the_mail():
    with Sandbox(echo, "email", limits=Limits(record_retention_days=8), staff=["bo"]) as bot:
        asked = bot.say("ann", "hello")
        bot.say("bo", "!pause", thread=asked)
        bot.say("ann", "see\n\nOn Monday Di wrote:\n> The price is 40.", thread=asked)
        bot.wait(9 * DAY)
        bot.say("bo", "!resume", thread=asked)
        bot.wait(DAY / 2)
        assert "price is 40" in str(texts(bot.say("ann", "more", thread=asked).turn.context))
        bot.wait(8 * DAY)
        assert row_counts(bot)["observed"] == 0


def test_a_draft_is_kept_while_it_waits_and_ages_from_its_decision():
    chat, limits = MemoryAccount("mattermost"), Limits(record_retention_days=8)
    where = {"review_account": chat.name, "review_channel": chat._server.dialect.channel("desk")}
    with Sandbox(echo, "email", beside=[chat], limits=limits, review="chat", **where) as bot:
        bot.say("ann", "hello")
        bot.wait(9 * DAY)
        chat.say("bo", "send", thread=chat.sent[0])
        bot.wait(DAY / 2)
        assert (texts(bot.sent), row_counts(bot)["jobs"]) == (["re: hello"], 3)
        bot.wait(8 * DAY)
        assert row_counts(bot)["jobs"] == row_counts(bot)["questions"] == 0


def test_expired_words_leave_the_search_index():
    with Sandbox(echo, "mattermost", limits=Limits(session_retention_days=8)) as bot:
        connection = bot._database._connection
        bot.say("ann", "zebra", mention=True)
        index.advance(Transaction(connection.execute, 0))
        assert "zebra" in repr(connection.execute("SELECT * FROM search_index_data").fetchall())
        bot.wait(31 * DAY)
        bot.say("ann", "later", mention=True)
        bot.wait(DAY)
        for table in ("search_index_data", "search_documents", "messages"):
            assert "zebra" not in repr(connection.execute(f"SELECT * FROM {table}").fetchall())
