"""Turning what an agent wished for into what is stored with its answer."""

from attrs import evolve

from threadwise.app.runtime.fetching import TurnBuilder
from threadwise.domain.conversation.answer import Answer, BadOutput
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.conversation.wishes import Question, Wishes
from threadwise.domain.jobs import backoff, sequels
from threadwise.domain.jobs.lifecycle import Finished
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.routing.effects import Request
from threadwise.domain.routing.pauses import AGENT, Paused
from threadwise.ports.agent import HasApprovers
from threadwise.ports.store import KeepsTimers
from threadwise.ports.transport import Asks, KnowsPeople, TransportError


async def finished(
    turn: Turn, answer: Answer, wishes: Wishes, request: Request, at: TurnBuilder
) -> Finished:
    """Raises BadOutput for a wish that cannot be met."""
    if wishes == Wishes():
        return Finished(turn, answer)
    job, rules = at.job, at.rules
    if not isinstance(at.resources.store, KeepsTimers):
        raise BadOutput(
            "this gateway's store cannot keep a State, a Question or a Later, or hand over"
        )
    address = rules.afterwards(job.address) if isinstance(rules, Asks) else job.address
    timers = sequels.timers_for(wishes, job, request, address)
    if question := wishes.question:
        if not isinstance(rules, Asks):
            raise BadOutput(f"the rules of {at.connection.platform} take no answers to a Question")
        deciders = await _deciders(question, at)
        shown, expiry = sequels.pose(
            question, deciders, job, request, address, rules.place_of(address)
        )
        answer, timers = evolve(answer, question=shown), (*timers, expiry)
    pause = None
    if wishes.hand_over:
        now, note = at.resources.clock.now(), wishes.hand_over.note
        pause = Paused(by=AGENT, by_name=request.agent, since=now, note=note)
    return Finished(turn, answer, wishes.state, timers, pause)


async def _deciders(question: Question, at: TurnBuilder) -> list[Decider]:
    agent = at.resources.agents[at.job.agent]
    entries = question.who or (agent.approvers if isinstance(agent, HasApprovers) else ())
    found = {entry: await _identified(entry.strip(), at) for entry in entries}
    return sequels.deciders(found, are_approvers=not question.who)


async def _identified(entry: str, at: TurnBuilder) -> Decider | None:
    """A server that is away is waited for here, within the turn's time: the agent has done its part."""
    transport, failures = at.connection.transport, 0
    if not isinstance(transport, KnowsPeople):
        return Decider(entry)
    while True:
        try:
            return await transport.identify(entry, at.job.address)
        except TransportError:
            failures += 1
            await at.resources.clock.sleep(backoff.DOWNLOAD.after(failures))
