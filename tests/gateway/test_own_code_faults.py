"""A plug-in's rules, or a stored row, may be broken. That costs its own job at most."""

import asyncio

import pytest
from attrs import evolve

from tests.support.agents import echo, texts
from threadwise.adapters.store.records.sql import SqlRecords
from threadwise.app.operations.reports import status
from threadwise.domain import RemoteFile
from threadwise.domain.conversation.commands import FAILED
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.ports import ChatLayout
from threadwise.testing import Sandbox


def sql(bot, statement):
    return bot._database._connection.execute(statement).fetchall()


def breaking(monkeypatch, method, when):
    real = getattr(MattermostRules, method)

    def broken(rules, subject, *arguments):
        assert not when(subject)
        return real(rules, subject, *arguments)

    monkeypatch.setattr(MattermostRules, method, broken)


def test_a_plug_ins_json_may_look_like_our_own(monkeypatch):
    source, read, fetched = {"$file": "report"}, MattermostRules._read, []
    remote = RemoteFile(name="a", media_type="text/plain", source=source)

    async def download(file, max_bytes):
        fetched.append(file.source)
        return b"content"

    monkeypatch.setattr(MattermostRules, "_read", lambda *a: evolve(read(*a), files=(remote,)))
    with Sandbox(echo, "mattermost") as bot:
        bot._server.download = download
        assert bot.say("ann", "hi", direct=True).answer.text == "re: hi"
    assert fetched == [source]


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        ("UPDATE jobs SET request = '{\"message\": 7}' WHERE state != 'done'", [FAILED]),
        ("UPDATE jobs SET request = 'not JSON' WHERE state != 'done'", [FAILED]),
        ("UPDATE jobs SET address = '' WHERE state != 'done'", []),
        ("UPDATE jobs SET answer = '{\"files\": [1]}' WHERE state != 'done'", []),
        ("INSERT INTO steps SELECT id, 0, '{}' FROM jobs WHERE state != 'done'", []),
    ],
)
def test_a_row_that_will_not_decode_fails_alone(damage, told):
    async def slow(turn):
        await asyncio.sleep(0.5)
        return await echo(turn)

    with Sandbox(slow, "mattermost") as bot:
        bot.say("ann", "earlier", direct=True)
        damaged = bot.say("ann", "damaged", direct=True, wait=False)
        bot.crash()
        sql(bot, damage)
        bot.start()
        assert bot.say("bo", "other", direct=True).answer.text == "re: other"
        assert texts(damaged.answers) == told
        report = bot._clock._loop.run_until_complete(
            status(SqlRecords(bot._database), ["mattermost"])
        )
        ((state, error),) = [(job["state"], job["error"]) for job in report["failed"]]
        assert (state, error.partition(":")[0]) == ("failed", "the stored job cannot be read")


def test_rules_that_fail_on_one_event_go_on_to_the_next(monkeypatch):
    breaking(monkeypatch, "route", lambda event: event.post["message"] == "break")
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "break", direct=True)
        assert bot.say("ann", "next", direct=True).answer.text == "re: next"
        assert sql(bot, "SELECT reason FROM messages ORDER BY seq")[0] == ("unreadable",)


def test_an_answer_that_cannot_be_addressed_is_kept_and_its_person_is_told(monkeypatch):
    with Sandbox(echo, "mattermost") as bot:
        with monkeypatch.context() as patch:
            breaking(patch, "envelope", lambda step: step.part.text == "re: break")
            bot.say("ann", "break", direct=True)
            bot.say("ann", "next", direct=True)
        assert texts(bot.sent) == [FAILED, "re: next"]
        ((job_id, error),) = sql(bot, "SELECT id, error FROM jobs WHERE state = 'failed'")
        assert "could not address it" in error
        assert bot._clock._loop.run_until_complete(SqlRecords(bot._database).retry(job_id))
        bot.restart()
        assert texts(bot.sent) == [FAILED, "re: next", "re: break"]
        assert len(bot.turns) == 2


def test_rules_that_address_nothing_fail_the_job_and_free_its_session(monkeypatch):
    breaking(monkeypatch, "envelope", lambda step: True)
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "one", direct=True)
        bot.say("ann", "two", direct=True)
        assert sql(bot, "SELECT state, answer FROM jobs") == [
            ("failed", '{"text":"re: one"}'),
            ("failed", '{"text":"re: two"}'),
        ]


def test_rules_that_fail_to_settle_lose_no_receipt(monkeypatch):
    breaking(monkeypatch, "settle", lambda step: True)
    with Sandbox(echo, "mattermost") as bot:
        assert bot.say("ann", "hi", direct=True).answer.text == "re: hi"
        assert sql(bot, "SELECT state FROM jobs") == [("done",)]


def test_a_layout_that_fails_keeps_the_answer(monkeypatch):
    layout = ChatLayout(max_characters=100, escape=lambda text: 1 / 0)
    monkeypatch.setattr(MattermostRules, "layout", layout)
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "hi", direct=True)
        assert sql(bot, "SELECT error, answer FROM jobs") == [
            ("internal error: ZeroDivisionError", '{"text":"re: hi"}')
        ]


def test_a_damaged_line_of_history_or_memory_costs_only_itself():
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "earlier", direct=True)
        bot.say("ann", "chatter")
        sql(bot, "UPDATE history SET entry = '{' WHERE role = 'user'")
        sql(bot, "UPDATE memory SET value = '{' WHERE key LIKE 'unanswered%'")
        bot.wait(31 * 86_400)
        assert texts(bot.say("ann", "later", direct=True).turn.history) == ["re: earlier"]


def spoiling(monkeypatch, method, spoil):
    real = getattr(MattermostRules, method)
    monkeypatch.setattr(MattermostRules, method, lambda *arguments: spoil(real(*arguments)))


def test_a_route_that_cannot_be_stored_costs_only_its_event(monkeypatch):
    unstorable = {"remember": {"when": object()}}
    spoiling(
        monkeypatch, "route", lambda r: evolve(r, **unstorable) if r.sender.startswith("eve") else r
    )
    with Sandbox(echo, "mattermost") as bot:
        for sender in ("ann", "eve", "bo"):
            bot._account.say(sender, sender, direct=True)
        bot.wait()
        assert texts(bot.sent) == ["re: ann", "re: bo"]
        assert sql(bot, "SELECT COUNT(*) FROM messages WHERE reason = 'unreadable'") == [(1,)]


@pytest.mark.parametrize(
    "spoil", [lambda e: e.fields, lambda e: evolve(e, fields={"to": object()})]
)
def test_an_envelope_that_is_none_keeps_the_answer(monkeypatch, spoil):
    spoiling(monkeypatch, "envelope", spoil)
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "hi", direct=True)
        assert sql(bot, "SELECT state, answer FROM jobs") == [("failed", '{"text":"re: hi"}')]


def test_a_settle_that_returns_nothing_loses_no_receipt(monkeypatch):
    spoiling(monkeypatch, "settle", lambda updates: None)
    with Sandbox(echo, "mattermost") as bot:
        bot.say("ann", "hi", direct=True)
        assert sql(bot, "SELECT state FROM jobs") == [("done",)]
