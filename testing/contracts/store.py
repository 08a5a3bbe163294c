"""What the gateway relies on in a store."""

import asyncio

import pytest

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import HistoryEntry
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, NotSent, Step
from threadwise.domain.routing.effects import Retract, Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination
from threadwise.domain.routing.verdict import ignore
from threadwise.ports.store import Answered, Ended, LeaseLost, Postponed, Stepped, Store
from threadwise.testing.contracts.jobs import FILES, asking, claimed
from threadwise.testing.contracts.waiting import WaitingContract


@pytest.mark.asyncio
class StoreContract(WaitingContract):
    """Subclass it as `Test...`, with a fixture `store` that gives an open, empty store."""

    async def test_messages_and_their_cursor_commit_together_or_not_at_all(
        self, store: Store
    ) -> None:
        def broken(memory: Memory) -> Routed:
            raise ZeroDivisionError

        await store.ingest("a", "bot", [], {"at": 1})
        with pytest.raises(ZeroDivisionError):
            await store.ingest("a", "bot", [asking("1"), broken], {"at": 2})
        assert (await store.cursor("a"), await store.cursor("b")) == ({"at": 1}, None)
        assert await claimed(store) == []

    async def test_a_repeated_message_changes_nothing(self, store: Store) -> None:
        stored = await store.ingest("a", "bot", [asking("1"), asking("1"), asking("2")], {})
        assert [routed.remember["count"] for routed in stored] == [1, 2]
        assert await store.ingest("a", "bot", [asking("1")], {}) == []

    async def test_a_sessions_jobs_are_claimed_one_at_a_time_in_order(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1"), asking("2"), asking("3", "other")], {})
        assert await claimed(store, "b") == []
        first, other = await claimed(store)
        assert (first.message_id, other.message_id, await claimed(store)) == ("1", "3", [])
        await store.advance(first, Ended("failed", "boom"))
        assert [job.message_id for job in await claimed(store)] == ["2"]

    async def test_a_postponed_job_blocks_its_session_until_it_is_due(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1"), asking("2")], {})
        await store.advance((await claimed(store))[0], Postponed(600))
        claims = await store.claim(["a"], 10)
        assert not claims.jobs
        assert claims.wait_seconds == pytest.approx(600, abs=60)

    async def test_a_job_that_was_claimed_again_refuses_its_old_holder(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1")], {})
        (old,) = await claimed(store)
        await store.advance(old, Postponed(0, pardon=True))
        (new,) = await claimed(store)
        with pytest.raises(LeaseLost):
            await store.advance(old, Answered(Answer(text="late")))
        assert (new.id, new.attempt, new.strikes) == (old.id, 2, 1)

    async def test_a_job_comes_back_with_its_request_then_its_answer_and_steps(
        self, store: Store
    ) -> None:
        await store.ingest("a", "bot", [asking("1")], {})
        (job,) = await claimed(store)
        assert job.request
        assert (job.request.message.text, job.request.message.files) == ("hi \0 😀", FILES)
        part = Part(slot="files.0", kind=PartKind.CONTENT, files=FILES)
        step = Step(
            job_id=job.id, number=0, action=Action.POST, part=part, outcome=NotSent("wait", 5)
        )
        answered = Answered(Answer(text="é", files=FILES))
        assert (
            await store.advance(job, answered, Stepped(lambda _: (step, {})), Postponed(0)) == step
        )
        (job,) = await claimed(store)
        assert (job.request, job.answer, job.steps) == (
            None,
            Answer(text="é", files=FILES),
            (step,),
        )

    async def test_history_goes_to_the_sessions_next_turn_only(self, store: Store) -> None:
        said = (HistoryEntry(role="user", text="hi"), HistoryEntry(role="assistant", text="hello"))
        await store.ingest("a", "bot", [asking("1")], {})
        (job,) = await claimed(store)
        await store.advance(job, Answered(Answer(text="hello"), said), Ended("done"))
        await store.ingest("a", "bot", [asking("2"), asking("3", "other")], {})
        assert [(job.history, job.is_new_session) for job in await claimed(store)] == [
            (said, False),
            ((), True),
        ]

    async def test_a_retracted_message_that_has_not_started_gives_way(self, store: Store) -> None:
        effects = (Retract(message_id="1"),)
        deletion = Routed(
            id="x", sender="ann", channel="c", decision=ignore("deletion"), effects=effects
        )
        await store.ingest("a", "bot", [asking("1"), asking("2"), lambda memory: deletion], {})
        assert [job.message_id for job in await claimed(store)] == ["2"]

    async def test_a_send_is_queued_once(self, store: Store) -> None:
        for text in ("first", "second"):
            await store.enqueue(
                "a", "id", Answer(text=text), lambda memory: Destination(address={}, session=None)
            )
        (job,) = await claimed(store)
        await store.advance(job, Ended("done"))
        assert (job.answer, await claimed(store)) == (Answer(text="first"), [])

    async def test_saved_values_belong_to_their_account(self, store: Store) -> None:
        await store.save("a", "login", {"token": "old"})
        await store.save("a", "login", {"token": "new"})
        assert (await store.load("a", "login"), await store.load("b", "login")) == (
            {"token": "new"},
            None,
        )

    async def test_a_lease_can_be_renewed_until_the_job_is_given_back(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1")], {})
        (job,) = await claimed(store)
        assert await store.renew([job]) == {job.id: "kept"}
        await store.advance(job, Postponed(0))
        assert await store.renew([job]) == {job.id: "lost"}

    async def test_expiry_spares_open_jobs_and_lasting_values(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1")], {"at": 1})
        await store.save("a", "login", 1)
        await store.save("a", "room key", 1, expires=True)
        await store.expire(-1, -1)
        assert (await store.load("a", "login"), await store.load("a", "room key")) == (1, None)
        assert (await store.cursor("a"), len(await claimed(store))) == ({"at": 1}, 1)

    async def test_a_claim_can_leave_out_turns_or_all_but_untried_sends(self, store: Store) -> None:
        await store.ingest("a", "bot", [asking("1")], {})
        await store.enqueue(
            "a", "alert", Answer(text="hi"), lambda _: Destination(address={}, session=None)
        )
        (send,) = (await store.claim(["a"], 10, only="untried_sends")).jobs
        await store.advance(send, Postponed(0))
        assert not (await store.claim(["a"], 10, only="untried_sends")).jobs
        (again,) = (await store.claim(["a"], 10, only="without_agent")).jobs
        assert send.id == again.id == "alert"

    async def test_a_watcher_hears_of_each_job_that_becomes_ready(self, store: Store) -> None:
        news = asyncio.Event()
        watching = asyncio.create_task(store.watch(news.set))
        try:
            await asyncio.sleep(0)
            await store.ingest("a", "bot", [asking("1"), asking("2")], {})
            await asyncio.wait_for(news.wait(), 10)
            (job,) = await claimed(store)
            news.clear()
            await store.advance(job, Ended("done"))
            await asyncio.wait_for(news.wait(), 10)
        finally:
            watching.cancel()
            await asyncio.wait([watching])

    async def test_a_seat_can_be_taken_kept_left_and_taken_again(self, store: Store) -> None:
        assert await store.take_seat("a")
        assert await store.take_seat("a")
        await store.save("a", "keys", 1, seated=True)
        await store.leave_seats()
        assert await store.take_seat("a")

    async def test_a_record_outlasts_its_age_until_the_cursor_has_moved_on(
        self, store: Store
    ) -> None:
        """A transport may repeat the events at its cursor, however old they are."""
        await store.ingest("a", "bot", [asking("1")], {"at": 1})
        await asyncio.sleep(0.1)
        await store.ingest("a", "bot", [asking("edit of 1")], {"at": 1})
        await store.expire(0.05, 3600)
        assert not await store.ingest("a", "bot", [asking("1")], {"at": 1})
