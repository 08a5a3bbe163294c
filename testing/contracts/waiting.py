"""The part of the store's suite that is about state, timers, questions and bursts."""

import asyncio
from typing import Any

import pytest

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Choice, Conversation, Message
from threadwise.domain.conversation.wishes import State
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, Delivered, Step
from threadwise.domain.jobs.job import NewQuestion, Timer
from threadwise.domain.routing.effects import Ask, Choose, Effect, Request, Reset, Routed, Stop
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.questions import asked_in
from threadwise.domain.routing.verdict import answer
from threadwise.ports.store import Answered, Ended, Job, KeepsTimers, Stepped, Store
from threadwise.testing.contracts.jobs import asking, claimed
from threadwise.testing.contracts.peer import PATIENCE_SECONDS

_HOUR = 3600


def _request(text: str, sender: str = "ann", **fields: Any) -> Request:
    return Request(
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(id=text, sender=sender, sender_name=sender.title(), text=text),
        **fields,
    )


def _keeping_timers(store: Store) -> KeepsTimers:
    if not isinstance(store, KeepsTimers):
        pytest.skip("this store keeps no state, timers or questions")
    return store


async def _receive(store: Store, message_id: str, effect: Effect) -> None:
    routed = Routed(
        id=message_id, sender="ann", channel="c", decision=answer("direct"), effects=(effect,)
    )
    await store.ingest("a", "bot", [lambda memory: routed], {})


async def _drained(store: Store) -> list[Job]:
    """Every job that is due, or becomes so as the others end."""
    jobs: list[Job] = []
    while more := await claimed(store):
        jobs += more
        for job in more:
            await store.advance(job, Ended("done"))
    return jobs


async def _turn(store: Store, message_id: str, **wishes: Any) -> Job:
    await store.ingest("a", "bot", [asking(message_id)], {})
    (job,) = await claimed(store)
    await store.advance(job, Answered(Answer(text="ok"), **wishes), Ended("done"))
    return job


async def _ask(store: Store, expires_seconds: float) -> str:
    """Returns the id of the question, whose post is "post"."""
    await store.ingest("a", "bot", [asking("1")], {})
    (job,) = await claimed(store)
    expiry = Timer(
        id=job.id,
        seconds=expires_seconds,
        address={"to": "c"},
        request=_request("", trigger="choice", choice=Choice(data={"call": 7})),
        question=NewQuestion(options=("yes", "no"), who=("ann",), channel="c", thread="t"),
    )
    part = Part(slot="question.0", kind=PartKind.CONTENT, text="Sure?", asks=True)
    post = Step(job_id=job.id, number=0, action=Action.POST, part=part, outcome=Delivered("post"))
    answered = Answered(Answer(question="Sure?"), timers=(expiry,))
    await store.advance(job, answered, Stepped(lambda _: (post, {})), Ended("done"))
    return job.id


async def _open_questions(store: Store) -> list[str]:
    found: list[str] = []

    def look(memory: Memory) -> Routed:
        found[:] = asked_in(memory, "c", "t", "")
        return Routed(id="look", sender="ann", channel="c", decision=answer("direct"))

    await store.ingest("a", "bot", [look], {})
    return found


def _choices(jobs: list[Job]) -> list[Choice | None]:
    return [job.request.choice for job in jobs if job.request]


def _revised(jobs: list[Job]) -> list[str]:
    return [job.answer.revision.message_id for job in jobs if job.answer and job.answer.revision]


@pytest.mark.asyncio
class WaitingContract:
    async def test_a_burst_loses_no_message_and_merges_no_two_people(self, store: Store) -> None:
        """A store need not gather."""
        for text, sender in (("1", "ann"), ("2", "ann"), ("3", "bo"), ("4", "ann")):
            request = _request(text, sender, gather_seconds=0.01)
            await _receive(store, text, Ask(session="s", address={}, request=request))
        told: list[tuple[str, str]] = []
        async with asyncio.timeout(PATIENCE_SECONDS):
            while ("ann", "4") not in told:
                messages = [job.request.message for job in await _drained(store) if job.request]
                told += [(each.sender, line) for each in messages for line in each.text.split()]
                await asyncio.sleep(0.01)
        assert told == [("ann", "1"), ("ann", "2"), ("bo", "3"), ("ann", "4")]

    async def test_state_lasts_until_it_is_replaced_or_reset(self, store: Store) -> None:
        _keeping_timers(store)
        jobs = [
            await _turn(store, "1", state=State({"n": "é"})),
            await _turn(store, "2"),
            await _turn(store, "3", state=State([2])),
            await _turn(store, "4"),
        ]
        await _receive(store, "reset", Reset(session="s", address={}))
        await _drained(store)
        jobs.append(await _turn(store, "5"))
        assert [job.state for job in jobs] == [None, {"n": "é"}, {"n": "é"}, [2], None]

    async def test_a_timer_fires_once_and_holds_up_nothing_before(self, store: Store) -> None:
        keeper, news = _keeping_timers(store), asyncio.Event()
        keeper.watch_timers("a", news.set)
        timers = tuple(
            Timer(id=note, seconds=seconds, address={}, request=_request(note, trigger="timer"))
            for note, seconds in (("now", 0), ("later", _HOUR))
        )
        await _turn(store, "1", timers=timers)
        await asyncio.wait_for(news.wait(), PATIENCE_SECONDS)
        assert (await _turn(store, "2")).pending == 2
        assert await keeper.fire_timers("b") is None
        await keeper.fire_timers("a")
        assert await keeper.fire_timers("a") == pytest.approx(_HOUR, abs=60)
        fired = [job.request for job in await _drained(store) if job.request]
        assert [(each.trigger, each.message.text) for each in fired] == [("timer", "now")]

    async def test_a_question_is_decided_once(self, store: Store) -> None:
        keeper = _keeping_timers(store)
        question = await _ask(store, _HOUR)
        assert await _open_questions(store) == [question]
        for option in ("yes", "no"):
            message = _request(option).message
            await _receive(
                store, option, Choose(question_id=question, option=option, message=message, at=1)
            )
        jobs = await _drained(store)
        assert _choices(jobs) == [Choice(option="yes", by="ann", by_name="Ann", data={"call": 7})]
        assert _revised(jobs) == ["post"]
        assert (await _open_questions(store), await keeper.fire_timers("a")) == ([], None)

    async def test_a_question_expires_with_no_option(self, store: Store) -> None:
        keeper = _keeping_timers(store)
        await _ask(store, 0)
        await keeper.fire_timers("a")
        jobs = await _drained(store)
        assert (_choices(jobs), _revised(jobs)) == ([Choice(data={"call": 7})], ["post"])
        assert await _open_questions(store) == []

    @pytest.mark.parametrize("command", [Reset, Stop])
    async def test_a_command_withdraws_a_question(
        self, store: Store, command: type[Reset | Stop]
    ) -> None:
        keeper = _keeping_timers(store)
        await _ask(store, 0)
        await _receive(store, "command", command(session="s", address={}))
        assert (await _open_questions(store), await keeper.fire_timers("a")) == ([], None)
        jobs = await _drained(store)
        assert (_choices(jobs), _revised(jobs)) == ([], ["post"])
