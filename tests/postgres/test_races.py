"""Two transactions that meet at a chosen point. The first is held there until the second waits."""

import asyncio
from contextlib import asynccontextmanager
from threading import Event

import psycopg
import pytest
from attrs import evolve

from tests.adapters.test_store import asking, claimed
from tests.postgres.test_outages import backends
from tests.postgres.test_store import execute, store, store_at  # noqa: F401
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, Step
from threadwise.domain.routing.effects import Amend, Note, Retract, Stop
from threadwise.domain.routing.targets import Destination, Fold
from threadwise.ports.store import Answered, Ended, Stepped

pytestmark = pytest.mark.timeout(60)


class Pause:
    """Wraps a function that a transaction calls."""

    def __init__(self, function):
        self._function, self.reached, self.over = function, Event(), Event()

    def __call__(self, memory):
        self.reached.set()
        self.over.wait(30)
        return self._function(memory)


@pytest.fixture
async def other(url, store):
    other = store_at(url)
    await other.open()
    yield other
    await other.close()


@asynccontextmanager
async def paused(first, pause):
    task = asyncio.create_task(first)
    await eventually(pause.reached.is_set)
    try:
        yield task
    finally:
        pause.over.set()
        await task


async def meeting(url, first, pause, second):
    """Returns the second's result. It may wait for the first, or pass it."""
    async with paused(first, pause):
        task = asyncio.create_task(second)
        await eventually(lambda: task.done() or backends(url, "wait_event_type = 'Lock'"))
    return await task


async def passing(url, first, pause, second):
    """The same, for a second that must not wait."""
    async with paused(first, pause) as held:
        task = asyncio.create_task(second)
        await eventually(lambda: task.done() or backends(url, "wait_event_type = 'Lock'"))
        assert (task.done(), held.done()) == (True, False)
    return await task


def doing(message_id, *effects, remember=None):
    return lambda memory: evolve(
        asking(message_id)(memory), effects=effects, remember=remember or {}
    )


def counting(job, number=0):
    part = Part(slot="text.0", kind=PartKind.CONTENT, text="hi")
    step = Step(job_id=job.id, number=number, action=Action.POST, part=part)
    return lambda memory: (step, {"count": (memory.get("count") or 0) + 1})


async def running(store, *routes):
    await store.ingest("a", "bot", routes or [asking("1")], {})
    (job,) = await claimed(store)
    return job


async def test_a_turn_that_arrives_as_the_one_before_ends_is_not_stranded(store, other, url):
    job, pause = await running(store), Pause(doing("3"))
    ingest = store.ingest("a", "bot", [asking("2"), pause], {})
    await meeting(url, ingest, pause, other.advance(job, Ended("done")))
    assert [job.message_id for job in await claimed(store)] == ["2"]


async def test_a_turn_that_is_withdrawn_as_the_one_before_ends_lets_the_next_go(store, other, url):
    job, pause = await running(store, *map(asking, "123")), Pause(doing("5"))
    ingest = store.ingest("a", "bot", [doing("4", Retract(message_id="2")), pause], {})
    await meeting(url, ingest, pause, other.advance(job, Ended("done")))
    assert [job.message_id for job in await claimed(store)] == ["3"]


@pytest.mark.parametrize("is_known", [False, True])
async def test_intake_and_delivery_both_update_the_memory(postgres, store, other, url, is_known):
    job = await running(store)
    if is_known:
        await other.advance(job, Stepped(counting(job)))
    pause = Pause(asking("3"))

    def count(memory):
        return doing("2", remember={"count": (memory.get("count") or 0) + 10})(memory)

    ingest = store.ingest("a", "bot", [count, pause], {})
    await meeting(url, ingest, pause, other.advance(job, Stepped(counting(job, int(is_known)))))
    assert await store.recall("a", "count") == 11 + is_known
    assert postgres.deadlocks(url) == 0


async def test_the_first_transaction_after_an_outage_keeps_the_order_of_locks(
    postgres, store, other, url
):
    job = await running(store)
    await other.advance(job, Stepped(counting(job)))
    (own,) = set(backends(url)) - {
        await other._database.read(lambda tx: tx.value("SELECT pg_backend_pid()"))
    }
    execute(url, f"SELECT pg_terminate_backend({own}, 5000)")
    pause = Pause(doing("3", Stop(session="s", address={})))
    ingest = other.ingest("a", "bot", [doing("2"), pause], {})
    await meeting(url, ingest, pause, store.ingest("a", "bot", [asking("4")], {}))
    assert postgres.deadlocks(url) == 0


async def test_a_claim_does_not_wait_for_a_note_that_is_being_replaced(store, other, url):
    def asking_for_notes(memory):
        (ask,) = asking("1")(memory).effects
        return doing("1", evolve(ask, request=evolve(ask.request, takes_notes_of="room")))(memory)

    old, new = (Note(scope="room", kind="topic", text=text) for text in ("old", "new"))
    await store.ingest("a", "bot", [doing("0", old), asking_for_notes], {})
    pause = Pause(doing("4"))
    ingest = store.ingest("a", "bot", [doing("2", new), doing("3"), pause], {})
    (job,) = await passing(url, ingest, pause, claimed(other))
    assert (job.notes, execute(url, "SELECT 1 FROM notes WHERE job IS NULL")) == ((), 1)


async def test_trimming_does_not_wait_for_a_line_that_is_being_edited(store, other, url):
    line = Context(kind="thread", id="0", sender="bo", text="old")
    entry = HistoryEntry(role="user", text="hi")
    said = [evolve(entry, context=(line,))]
    job = await running(store, asking("1"), asking("2"))
    await store.advance(job, Answered(Answer(), said), Ended("done"))
    (job,), pause = await claimed(store), Pause(doing("5"))
    edit = doing("3", Amend(message_id="0", sender="bo", text="new"))
    ingest = store.ingest("a", "bot", [edit, doing("4"), pause], {})
    await passing(url, ingest, pause, other.advance(job, Answered(Answer(), [entry] * 10)))
    assert execute(url, "SELECT 1 FROM history WHERE role = 'user'") == 10


async def test_expiry_does_not_wait_for_an_account_at_work(store, other, url):
    for key in ("thread-of/!r/$2", "thread-of/!r/$3"):
        execute(url, f"""INSERT INTO memory VALUES ('a', '{key}', '"$1"', 0)""")
    pause = Pause(doing("2"))
    with psycopg.connect(url) as writer:
        writer.execute("UPDATE memory SET updated_at = 1e12 WHERE key LIKE '%3'")
        ingest = store.ingest("a", "bot", [doing("1"), pause], {})
        await passing(url, ingest, pause, other.expire(1, 1e12))
        await asyncio.wait_for(other.expire(1, 1), 5)
    assert [await store.recall("a", f"thread-of/!r/${n}") for n in (2, 3)] == [None, "$1"]


async def test_a_send_does_not_fold_into_one_that_is_being_claimed(store, other, url):
    def to(memory):
        return Destination(address={}, session=None, fold=Fold("k", 0, 0))

    await store.enqueue("a", "1", Answer(text="one"), to)
    with psycopg.connect(url) as claim:
        claim.execute("UPDATE jobs SET state = 'running', fence = 1")
        second = asyncio.create_task(other.enqueue("a", "2", Answer(text="two"), to))
        await eventually(lambda: backends(url, "wait_event_type = 'Lock'"))
    await second
    assert execute(url, "SELECT 1 FROM jobs WHERE id = '2' AND state = 'queued'") == 1


async def test_a_seat_is_not_taken_in_the_middle_of_an_ingest(store, other, url):
    assert await store.take_seat("a")
    execute(url, "UPDATE accounts SET held_until = 0")
    pause = Pause(doing("2"))

    async def take_over():
        assert await other.take_seat("a")
        return await other.cursor("a")

    ingest = store.ingest("a", "bot", [doing("1"), pause], {"at": 2})
    assert await meeting(url, ingest, pause, take_over()) == {"at": 2}


@pytest.mark.parametrize("gateways", [1, 2])
async def test_two_accounts_do_not_wait_for_each_other(store, other, url, gateways):
    async def whole_turn(store):
        await store.take_seat("b")
        await store.ingest("b", "bot", [asking("1", "t")], {})
        (job,) = (await store.claim(["a", "b"], 1)).jobs
        await store.advance(job, Answered(Answer()), Stepped(counting(job)), Ended("done"))

    pause = Pause(doing("2"))
    ingest = store.ingest("a", "bot", [asking("1"), pause], {})
    await passing(url, ingest, pause, whole_turn(store if gateways == 1 else other))


async def test_a_lost_receipt_of_an_ingest_or_a_claim_doubles_and_loses_nothing(
    postgres, store, url
):
    async with Proxy(postgres.port) as proxy:
        far = store_at(url.replace(f":{postgres.port}/", f":{proxy.port}/"))
        await far.open()
        proxy.lose_response_to = b"COMMIT\0"
        await far.ingest("a", "bot", [asking("1"), asking("2")], {})
        proxy.lose_response_to = b"COMMIT\0"
        assert await claimed(far) == []
        await far.close()
    assert proxy.lost >= 2
    assert [execute(url, f"SELECT 1 FROM {table}") for table in ("messages", "jobs")] == [2, 2]
    execute(url, "UPDATE jobs SET due_at = 0")  # the lease runs out
    assert [(job.message_id, job.attempt) for job in await claimed(store)] == [("1", 2)]
