"""Mail that the server fails to hand over."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.email.front import moody_imap
from tests.email.office import PASSWORD, recall, text
from tests.support.dovecot import Dovecot
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.email.checks import recent_mail


def reasons(directory):
    with closing(sqlite3.connect(directory / "state.db")) as database:
        return [reason for (reason,) in database.execute("SELECT reason FROM messages")]


@pytest.mark.parametrize("on_failure", ["disconnect-immediately", "no-after"])
async def test_unreadable_files_block_nothing_are_recorded_and_are_read_once_mended(
    dovecot, office, certificates, tmp_path, caplog, on_failure
):
    with Dovecot(certificates, PASSWORD, f"imap_fetch_failure = {on_failure}") as server:
        office.imap_port = server.tls_port
        account = office.account(recheck_seconds=600)
        async with serving(recall, account, store=tmp_path):
            pass
        for word in ("one", "two"):
            server.drop(office.bot, office.write(word), mode=0)
        await eventually(lambda: office.look("INBOX", lambda imap: imap.select()[1] == [b"2"]))
        async with serving(recall, account, store=tmp_path):
            assert text(await office.ask("behind them")) == "behind them"
            assert reasons(tmp_path) == ["unreadable", "unreadable", "direct"]
            assert "UID 2 cannot be fetched" in caplog.text
            server.mend(office.bot)
            assert {text(mail) for mail in await office.sent(3)} == {"one", "two", "behind them"}


async def test_a_parked_mail_is_reported_with_none_behind_it_and_outlasts_a_restart(
    dovecot, office, tmp_path
):
    async with serving(recall, office.account(), store=tmp_path):
        dovecot.drop(office.bot, office.write("damaged"), mode=0)
        assert await eventually(lambda: reasons(tmp_path)) == ["unreadable"]
    dovecot.mend(office.bot)
    async with serving(recall, office.account(), store=tmp_path):
        assert text(*await office.sent(1)) == "damaged"


async def test_an_unreadable_file_in_the_backlog_stops_no_start_check_or_rescan_and_stays_asleep(
    dovecot, office, tmp_path
):
    account = office.account(session_keying="sender")
    await office.deliver(office.write("backlog"))
    dovecot.drop(office.bot, office.write("damaged backlog"), mode=0)
    assert len(await recent_mail(account, None, SystemClock())) == 1
    async with serving(recall, account, store=tmp_path):
        await asyncio.sleep(1)  # Dovecot takes UIDVALIDITY and arrival times from the clock
    dovecot.rebuild(office.bot)
    async with serving(recall, account, store=tmp_path):
        await office.ask("one")
    dovecot.mend(office.bot)
    async with serving(recall, account, store=tmp_path):
        assert text(await office.ask("two")) == "one two"


@pytest.mark.parametrize(
    "reply",
    [
        "TAG NO [UNAVAILABLE] Temporary failure",
        "TAG OK Success",
        "* 1 FETCH (UID 1 RFC822.SIZE 300 BODY[]<0> NIL)\r\nTAG OK Success",
    ],
)
async def test_a_passing_failure_neither_skips_a_mail_nor_changes_the_order(
    dovecot, office, tmp_path, reply
):
    replies = [reply]

    def answer(command):
        return replies.pop() if replies and "BODY.PEEK[]" in command else None

    async with moody_imap(dovecot, answer) as settings:
        account = office.account(session_keying="sender", **settings)
        async with serving(recall, account, store=tmp_path):
            pass
        await office.deliver(office.write("one"), office.write("two"))
        async with serving(recall, account, store=tmp_path):
            assert [text(mail) for mail in await office.sent(2)] == ["one", "one two"]
    assert (reasons(tmp_path), replies) == (["direct", "direct"], [])
