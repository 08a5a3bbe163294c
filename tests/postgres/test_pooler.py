"""Behind PgBouncer."""

import asyncio
import logging
from contextlib import contextmanager

import psycopg
import pytest

from tests.postgres.test_crowds import crowd
from tests.postgres.test_outages import WAITS, assert_answers, impatient, opened, starting  # noqa: F401
from tests.support.agents import echo, texts
from tests.support.pgbouncer import PGBOUNCER, pgbouncer
from tests.support.required import require
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.settings import StoreSettings
from threadwise.adapters.store.sql import SqlStore
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.routing.targets import Destination
from threadwise.testing import MemoryAccount

pytestmark = pytest.mark.timeout(90)


@pytest.fixture
def pooled(postgres, url, tmp_path):
    require(PGBOUNCER, "PgBouncer")

    @contextmanager
    def pooled(mode="transaction", **settings):
        with pgbouncer(tmp_path, postgres.port, pool_mode=mode, **settings) as port:
            yield url.replace(f":{postgres.port}/", f":{port}/")

    return pooled


async def test_gateways_share_a_few_backends(pooled, caplog):
    with pooled(default_pool_size=3) as url:
        await crowd(url, rounds=6)
    assert WAITS not in caplog.text


async def test_work_is_found_without_listening(pooled, caplog):
    caplog.set_level(logging.INFO)
    account = MemoryAccount("matrix")
    with pooled(default_pool_size=1) as url:
        async with serving(echo, account, store=url), opened(url) as database:
            account.say("ann", "hi", direct=True)
            await eventually(lambda: "LISTEN does not work" in caplog.text and account.sent, 10)
            store = SqlStore(database, history_length=10)
            to = Destination(address={"channel": account.sent[0].channel}, session=None)
            await store.enqueue("matrix", "1", Answer(text="from afar"), lambda memory: to)
            await eventually(lambda: texts(account.sent) == ["re: hi", "from afar"], 10)
            assert await database.read(lambda tx: tx.rows("SELECT pg_listening_channels()")) == []


@pytest.mark.parametrize(
    ("mode", "settings", "status"),
    [
        ("transaction", {}, "warning"),
        ("transaction", {"server_round_robin": 1}, "warning"),
        ("session", {}, "ok"),
    ],
)
async def test_check_says_whether_listening_works(pooled, mode, settings, status):
    with pooled(mode, **settings) as url:
        with (
            psycopg.connect(url) as one,
            psycopg.connect(url) as two,
        ):  # so that there are two backends
            for connection in (one, two):
                connection.execute("SELECT 1")
        finding, _ = await StoreSettings(url=url).check(SystemClock())
    assert (finding.status, "every 2 s" in finding.detail) == (status, status == "warning")


async def test_a_statement_that_is_only_slow_gets_more_time(pooled, impatient):
    with pooled() as url:
        async with opened(url) as database, asyncio.timeout(20):
            assert await database.transact(lambda tx: tx.run("SELECT pg_sleep(3)")) == 1


async def test_a_gateway_waits_for_the_server_behind_it(postgres, pooled, caplog):
    with pooled(server_login_retry=0.2, client_login_timeout=1) as url:
        await asyncio.to_thread(postgres.stop)
        async with starting(url) as (gateway, account):
            try:
                await eventually(lambda: WAITS in caplog.text, 20)
            finally:
                await asyncio.to_thread(postgres.start)
            await assert_answers(gateway, account)
