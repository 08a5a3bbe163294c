"""A state that any release wrote opens, and the gateway carries on where that one stopped."""

import json
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.formats.saving import (
    FOLDER,
    LIMITS,
    NOTES,
    WAIT_SECONDS,
    new_accounts,
    reviewed_accounts,
    show_again,
    waiting_accounts,
)
from tests.postgres.conftest import postgres  # noqa: F401
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store import schema
from threadwise.adapters.store.migrate import move
from threadwise.adapters.store.schema import MIGRATIONS
from threadwise.adapters.store.settings import StoreSettings

CLOCK = SystemClock()


FORMATS = range(1, len(MIGRATIONS) + 1)
WAITS = {"jobs": ["due_at"], "timers": ["due_at"], "questions": ["asked_at", "expires_at"]}


def as_if_just_killed(path):
    """Whatever today's date is, its short waits are over. Its turns that had begun still run."""
    with closing(sqlite3.connect(path)) as database, database:
        ((saved_at,),) = database.execute("SELECT MAX(heard_at) FROM accounts")
        shift = CLOCK.now() - saved_at - 2 * WAIT_SECONDS
        for table in tables_of(database):
            for column in WAITS.get(table, ()):
                database.execute(f"UPDATE {table} SET {column} = {column} + ?", [shift])
        begun = "state = 'ready' AND fence > 0"
        assert database.execute(f"UPDATE jobs SET state = 'running' WHERE {begun}").rowcount


def tables_of(database):
    names = {name for (name,) in database.execute("SELECT name FROM sqlite_schema")}
    return [table for table in schema.TABLES if table in names]


async def copy_in_its_format(path, url, number):
    """The PostgreSQL state that a gateway of that format would have left."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", MIGRATIONS[:number])
        database = StoreSettings.at(url).database(CLOCK)
        await database.open()
        await database.close()
    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        for table in tables_of(source):
            for row in source.execute(f"SELECT * FROM {table}"):
                target.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
        for table, last in source.execute("SELECT name, seq FROM sqlite_sequence"):
            target.execute("SELECT setval(pg_get_serial_sequence(%s, 'seq'), %s)", [table, last])
        target.execute("UPDATE accounts SET held_until = 0")
        assert target.execute("SELECT MAX(version) FROM schema_version").fetchone() == (number,)


@pytest.fixture(params=["sqlite", "postgres", "moved"])
async def store(request, number, tmp_path):
    as_if_just_killed(shutil.copy(FOLDER / f"{number}.db", tmp_path / "state.db"))
    if request.param == "sqlite":
        return tmp_path
    url = request.getfixturevalue("postgres").new_database()
    if request.param == "moved":
        await move(tmp_path, StoreSettings.at(url).database(CLOCK), CLOCK)
    else:
        await copy_in_its_format(tmp_path / "state.db", url, number)
    return url


def as_they_were(accounts, number):
    shown = json.loads((FOLDER / f"{number}.json").read_text())
    for account in accounts:
        show_again(account, shown[account.name])
    return accounts


@pytest.mark.parametrize("number", FORMATS[1:])
async def test_what_waited_in_a_saved_state_carries_on(number, store):
    (*waiting, bursts), turns = as_they_were(waiting_accounts(), number), []

    async def agent(turn):
        turns.append(turn)
        return f"{turn.trigger}: {turn.message.text}"

    async with serving(agent, *waiting, bursts, store=store, limits=LIMITS, clock=CLOCK):
        await eventually(lambda: all(len(account.sent) == 3 for account in waiting))
        for account in waiting:
            account.say("ann", "go", thread=account.sent[0])
        await eventually(lambda: all(len(account.sent) == 4 for account in waiting) and bursts.sent)

    assert [post.text for post in bursts.sent] == ["message: first line\nsecond line"]
    for account in waiting:
        question, *rest = [post.text for post in account.sent]
        assert sorted(rest) == ["choice: go", "saved send", "timer: saved note"]
        assert question.endswith("chose **Go**.") == (account.platform != "email")
        timer, choice = (turn for turn in turns if turn.account == account.name)
        assert timer.state == choice.state == {"saved": "ünïcödé"}
        assert (choice.choice.option, choice.choice.data) == ("Go", {"call": 7})


@pytest.mark.parametrize("number", FORMATS[2:])
async def test_a_saved_draft_and_pause_carry_on(number, store):
    (mailbox, desk), turns = as_they_were(reviewed_accounts(), number), []

    async def agent(turn):
        turns.append(turn)
        return "back"

    async with serving(agent, mailbox, desk, store=store, limits=LIMITS, clock=CLOCK):
        async with StoreSettings.at(store).open_records(CLOCK) as records:
            assert [each.paused.note for each in await records.paused()] == ["saved reason"]
        assert mailbox.sent == []
        desk.say("bo", "send", thread=desk.sent[0])
        for text in ("still paused", "!resume", "and now?"):
            desk.say("cy", text, direct=True)
        await eventually(lambda: mailbox.sent and turns)

    (sent,), (turn,) = mailbox.sent, turns
    assert (sent.text, sent.cc) == ("saved answer to drafting", ("bo@example.org",))
    assert [file.data for file in sent.files] == [NOTES.data]
    assert [line.text for line in turn.context] == ["said meanwhile", "still paused"]


@pytest.mark.parametrize("number", FORMATS)
async def test_a_saved_state_carries_on(number, store):
    accounts, turns = as_they_were(new_accounts(), number), {}

    async def agent(turn):
        turns[turn.account, turn.message.text] = turn
        return f"new answer to {turn.message.text}"

    def post(account, text):
        (found,) = [p for p in account._server.posts.values() if p.text == text]
        return found

    def has_answered(*texts):
        return all(
            {f"new answer to {text}" for text in texts} <= {post.text for post in account.sent}
            for account in accounts
        )

    async with serving(agent, *accounts, store=store, limits=LIMITS, clock=CLOCK):
        async with StoreSettings.at(store).open_records(CLOCK) as records:
            failed = await records.failed()
            assert [job.error for job in failed] == ["RuntimeError: out of order"] * 3
            assert [await records.retry(job.id) for job in failed] == [True] * 3
        for account in accounts:
            account.say(
                "ann", "more", thread=post(account, "saved answer to first ünïcödé"), cc=["bo"]
            )
            account.say("bo", "and?", mention=True, channel="lounge")
        await eventually(lambda: has_answered("failing", "more", "and?"))

    for account in accounts:
        asked = {text: turn for (name, text), turn in turns.items() if name == account.name}
        assert asked.keys() == {"unfinished", "waiting", "failing", "more", "and?"}
        assert [file.data for file in asked["unfinished"].message.files] == [NOTES.data]
        assert [entry.text for entry in asked["more"].history] == [
            *("first ünïcödé", "saved answer to first ünïcödé"),
            *("unfinished\n(file: notes.txt)", "new answer to unfinished"),
            *("waiting", "new answer to waiting"),
        ]
        assert post(account, "saved answer to unconfirmed") in account.sent  # and only once
        resumed = post(account, "new answer to unfinished")
        if account.platform == "email":
            assert resumed.reply_to == post(account, "unfinished").id
            assert resumed.cc == ("bo@example.org",)
        else:
            assert resumed.thread == post(account, "first ünïcödé").id
            assert [line.text for line in asked["and?"].context] == ["overheard"]
