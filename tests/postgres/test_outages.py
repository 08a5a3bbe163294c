"""A PostgreSQL that is not up yet, that hangs, or that turns a transaction down for now."""

import asyncio
import os
import signal
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress

import psycopg
import pytest

from tests.operating.site import Site
from tests.operating.test_http import health_when
from tests.postgres.test_store import execute
from tests.support.agents import echo, texts
from tests.support.postgres import PostgresServer
from tests.support.proxy import Proxy
from tests.support.running import process, serving
from tests.support.waiting import eventually
from threadwise import Gateway, HttpServer
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store import postgres_connection, schema
from threadwise.adapters.store.settings import StoreSettings
from threadwise.ports.store import StoreError
from threadwise.testing import MemoryAccount
from threadwise.testing.servers.process import free_port

pytestmark = pytest.mark.timeout(90)

WAITS = "the store cannot be used, so work waits"
LOCK = "SELECT pg_advisory_xact_lock(hashtext('threadwise public'))"


@pytest.fixture
def impatient(monkeypatch):
    """The watch's seconds pass five times as fast."""
    monkeypatch.setattr(postgres_connection, "SECOND", 0.2)


@pytest.fixture(scope="module")
def strict_postgres(postgres):
    """It asks all but its owner for a password, and takes few connections."""
    with PostgresServer() as server:
        url = server.new_database()
        execute(url, "ALTER SYSTEM SET max_connections = 6")
        execute(url, "CREATE ROLE guest LOGIN PASSWORD 'hunter2'")
        server.stop()
        rules = "host all bot all trust\nhost all all all scram-sha-256\n"
        (server._root / "pg_hba.conf").write_text(rules)
        server.start()
        yield server


def backends(url, where="TRUE"):
    with psycopg.connect(url) as connection:
        ours = "datname = current_database() AND backend_type = 'client backend'"
        sql = f"SELECT pid FROM pg_stat_activity WHERE {ours} AND pid != pg_backend_pid()"
        return [pid for (pid,) in connection.execute(f"{sql} AND {where}")]


@contextmanager
def frozen(pids):
    assert pids
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@asynccontextmanager
async def starting(url, **options):
    account = MemoryAccount("matrix")
    gateway = Gateway(agent=echo, accounts=[account], store=url, **options)
    task = asyncio.create_task(gateway.serve())
    try:
        yield gateway, account
    finally:
        gateway.stop()
        await task


@asynccontextmanager
async def opened(url):
    database = StoreSettings(url=url).database(SystemClock())
    await database.open()
    try:
        yield database
    finally:
        await database.close()


async def assert_answers(gateway, account):
    await gateway.ready()
    account.say("ann", "hi", direct=True)
    assert texts(await eventually(lambda: account.sent)) == ["re: hi"]


async def test_a_gateway_waits_for_a_server_that_refuses_and_then_starts_up(
    strict_postgres, caplog
):
    server, url = strict_postgres, strict_postgres.new_database()
    execute(url, "ALTER SYSTEM SET hot_standby = off")
    server.stop()
    async with starting(url) as (gateway, account):
        await eventually(lambda: "Connection refused" in caplog.text, 20)
        (server._root / "standby.signal").touch()  # it stays in recovery until it is promoted
        start = asyncio.create_task(asyncio.to_thread(server.start))
        await eventually(lambda: "the database system is" in caplog.text)
        (server._root / "promote").touch()
        server._process.send_signal(signal.SIGUSR1)
        await start
        await assert_answers(gateway, account)


async def test_a_gateway_waits_for_a_free_connection(strict_postgres, caplog):
    url, http = strict_postgres.new_database(), HttpServer(port=free_port(), token="x" * 20)
    with ExitStack() as others:
        with suppress(psycopg.OperationalError):
            while True:
                last = others.enter_context(psycopg.connect(url))
        async with starting(url, http=http) as (gateway, account):
            await eventually(lambda: "too many clients" in caplog.text, 20)
            last.close()
            await assert_answers(gateway, account)


@pytest.mark.parametrize(
    ("place", "problem"),
    [
        ("guest:wrong@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("guest@127.0.0.1:{port}/postgres", "no password supplied"),
        ("bot@127.0.0.1:{port}/nothing", "does not exist"),
        ("guest:wrong@127.0.0.1:{closed},127.0.0.1:{port}/postgres", "password authentication"),
    ],
)
async def test_a_wrong_login_or_name_fails_at_once(strict_postgres, caplog, place, problem):
    url = "postgresql://" + place.format(port=strict_postgres.port, closed=free_port())
    with pytest.raises(StoreError, match=f"cannot open the store: .*{problem}"):
        await Gateway(agent=echo, accounts=[MemoryAccount("matrix")], store=url).serve()
    assert WAITS not in caplog.text


async def test_sigterm_ends_the_wait_and_commands_never_begin_one(cast, tmp_path):
    site, log = Site(tmp_path), tmp_path / "log"
    async with site.serving(mattermost=cast.table()):
        pass  # so that there is a state to migrate
    site.url = f"postgresql://bot:hunter2@127.0.0.1:{free_port()}/bot"
    site.configure(mattermost=cast.table())
    for command in (["status"], ["migrate"], ["retry"], ["forget", "--person", "ann"]):
        code, _, err = await site.run(*command)
        assert (code, "Connection refused" in err) == (1, True)
    async with process(tmp_path, ready=False) as child:
        await eventually(lambda: WAITS in log.read_text(), 20)
        child.terminate()
        assert await child.wait() == 0
    assert "hunter2" not in log.read_text()
    assert "Traceback" not in log.read_text()


async def test_hung_backends_are_shown_and_replaced(cast, url, tmp_path, caplog, impatient):
    site = Site(tmp_path, url)
    async with site.serving(mattermost=cast.table(), http=True), site.client() as client:
        chat = await cast.ann.direct_chat_with(cast.bot)
        await health_when(client, lambda body: body["ok"])
        listeners = await eventually(lambda: backends(url, "query LIKE 'LISTEN%'"))
        with ExitStack() as stack:
            with psycopg.connect(url) as other:  # so that none of them holds the lock
                other.execute(LOCK)
                stack.enter_context(frozen(backends(url, "state = 'idle'")))
            await cast.ann.say(chat, "hi")
            await health_when(client, lambda body: body["store"] == "down")
            await cast.bot.has_posted(chat, 1)
            await health_when(client, lambda body: body["ok"])
            await eventually(lambda: set(backends(url, "query LIKE 'LISTEN%'")) - set(listeners))
    assert "has not answered" in caplog.text


async def test_a_hung_backend_that_holds_the_lock_is_named_and_its_work_is_done_once(
    url, caplog, impatient
):
    with ExitStack() as hang:
        pids = []

        def work(tx):
            tx.run("INSERT INTO accounts (name) VALUES ('once')")
            if not pids:
                pids.append(tx.value("SELECT pg_backend_pid()"))
                hang.enter_context(frozen(pids))

        async with opened(url) as database:
            writing = asyncio.create_task(database.transact(work))
            await eventually(lambda: "has not answered for" in (database.outage or ""), 30)
            await eventually(lambda: f"held by backend {pids[0]}" in caplog.text, 30)
            assert "held by backend" in database.outage
            async with StoreSettings(url=url).open_records() as records:
                assert await records.failed() == []
            hang.close()
            await writing
            assert database.outage is None
    assert execute(url, "SELECT 1 FROM accounts") == 1


async def test_a_connection_that_passes_nothing_on_is_replaced(postgres, url, impatient):
    async with Proxy(postgres.port) as proxy:
        through = url.replace(f":{postgres.port}/", f":{proxy.port}/")
        async with opened(through) as database:
            proxy.go_silent()
            assert await database.transact(lambda tx: tx.value("SELECT 7")) == 7


async def test_a_statement_that_is_only_slow_gets_more_time(url, caplog, impatient):
    async with opened(url) as database:
        await database.transact(lambda tx: tx.run("SELECT pg_sleep(3)"))
    assert "has not answered" in caplog.text


async def test_a_long_migration_is_no_hang_for_any_gateway(url, caplog, monkeypatch, impatient):
    async with opened(url):
        execute(url, "CREATE SEQUENCE tries")
    slow = "SELECT nextval('tries'), pg_sleep(3)"
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, slow))
    databases = [StoreSettings(url=url).database(SystemClock()) for _ in range(2)]
    await asyncio.gather(*(database.open() for database in databases))
    await asyncio.gather(*(database.close() for database in databases))
    assert execute(url, "SELECT 1 FROM tries WHERE last_value = 1") == 1
    assert "given up" not in caplog.text


async def test_sigterm_ends_a_gateway_whose_server_hangs(cast, postgres, url, tmp_path):
    site = Site(tmp_path, url)
    site.configure(mattermost=cast.table(), http=True, limits={"shutdown_grace_seconds": 0})
    async with process(tmp_path) as child:
        with frozen([*backends(url), postgres._process.pid]):
            await eventually(lambda: "has not answered" in (tmp_path / "log").read_text(), 20)
            child.terminate()
            assert await child.wait() == 0
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("setting", ["lock_timeout", "statement_timeout"])
async def test_a_timeout_of_the_server_is_waited_out(url, caplog, setting):
    execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting} = '300ms'")
    account = MemoryAccount("matrix")
    async with serving(echo, account, store=url):
        async with await psycopg.AsyncConnection.connect(url) as other:
            await other.execute(f"SET {setting} = 0; {LOCK}")
            account.say("ann", "hi", direct=True)
            await eventually(lambda: WAITS in caplog.text, 20)
        assert texts(await eventually(lambda: account.sent)) == ["re: hi"]
    assert not any(record.exc_info for record in caplog.records)


def test_a_backend_that_ends_after_its_last_answer_counts_as_a_lost_connection(url):
    """As at a shutdown. psycopg then raises an error with no SQLSTATE, and stays connected."""
    execute(
        url,
        """
        CREATE TABLE fuse ();
        CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER blow AFTER INSERT ON fuse INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION die()
        """,
    )
    statements = [("SELECT pg_sleep(0.05)", None), ("INSERT INTO fuse DEFAULT VALUES", None)]
    with closing(postgres_connection.WatchedConnection(url)) as connection:
        with pytest.raises(psycopg.OperationalError):
            connection.execute_all(statements)
        assert not connection.is_open


@pytest.mark.parametrize("condition", ["deadlock_detected", "serialization_failure"])
async def test_a_transaction_that_lost_a_conflict_is_run_again(url, condition):
    execute(url, "CREATE SEQUENCE tries")
    loses_twice = f"DO $$ BEGIN IF nextval('tries') < 3 THEN RAISE {condition}; END IF; END $$"
    async with opened(url) as database:
        await database.transact(lambda tx: tx.run(loses_twice))
    assert execute(url, "SELECT 1 FROM tries WHERE last_value = 3") == 1
