"""Which of the due jobs a gateway takes on, so that none holds up another.

1. `agents` turns are with each agent at once. Fetching and delivering use none of those places.
2. Each account has workers of its own, so one whose server hangs holds up only itself.
3. The next turn is that of the sender who has had the fewest lately, and then the oldest.
4. An account's large files share a budget of bytes, oldest first. One may always go alone.
5. A turn that was cut off with its process may have killed it, so such suspects go one at a time.
   On its last attempt a suspect has no other beside it; before that, a head start is enough.
   Once a turn has been given back to wait, nothing shows what ended its attempts, so its last
   counts as a suspect's.
6. Crashes come in runs, and are seldom a turn's fault. So after one, last attempts wait until the
   gateway has stayed up for a minute, unless it has had nothing else to do.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from math import inf

from attrs import frozen

from threadwise.domain.routing.effects import DEFAULT_AGENT

SMALL_FILES_BYTES = 2**20
"""A job with no more than this needs no share of the budget."""

_SPARE_WORKERS = 8  # while all of an account's turns are slow, its notices and sends still go out
_HEAD_START_SECONDS = 5
_STEADY_AFTER_SECONDS = 60


@frozen(kw_only=True)
class Offer:
    """A job that is due."""

    id: str
    account: str
    sender: str
    needs_agent: bool
    agent: str = DEFAULT_AGENT
    file_bytes: int = 0
    was_cut_off: bool = False
    strikes: int = 0
    has_waited: bool = False
    """Some claim of it used no attempt."""


@frozen(kw_only=True)
class Holding:
    """What one worker uses."""

    account: str
    sender: str
    wants_agent: bool
    agent: str = DEFAULT_AGENT
    file_bytes: int = 0
    was_cut_off: bool = False
    alone_until: float | None = None
    """Set while it is a suspect."""


@frozen(kw_only=True)
class Shares:
    agents: int
    file_bytes: int
    attempts: int
    names: tuple[str, ...] = (DEFAULT_AGENT,)

    def free_agents(self, held: Collection[Holding]) -> int:
        """The places of the agent that has the most."""
        used = _places_used(held)
        return self.agents - min(used[name] for name in self.names)

    @property
    def workers(self) -> int:
        """For each account."""
        return self.agents * len(self.names) + _SPARE_WORKERS

    def has_room(self, account: str, file_bytes: int, held: Collection[Holding]) -> bool:
        sizes = (holding.file_bytes for holding in held if holding.account == account)
        in_flight = sum(size for size in sizes if size > SMALL_FILES_BYTES)
        return not in_flight or in_flight + file_bytes <= self.file_bytes


def _places_used(held: Collection[Holding]) -> Counter[str]:
    return Counter(holding.agent for holding in held if holding.wants_agent)


def holding(offer: Offer, shares: Shares, now: float) -> Holding:
    alone_until = None
    may_have_been_cut_off = offer.has_waited and _is_last_of_several(offer, shares.attempts)
    if (offer.was_cut_off and offer.needs_agent) or may_have_been_cut_off:
        alone_until = inf if offer.strikes + 1 >= shares.attempts else now + _HEAD_START_SECONDS
    return Holding(
        account=offer.account,
        sender=offer.sender,
        wants_agent=offer.needs_agent,
        agent=offer.agent,
        file_bytes=offer.file_bytes,
        was_cut_off=offer.was_cut_off,
        alone_until=alone_until,
    )


def worth_the_risk(
    offers: Sequence[Offer],
    served: Collection[Holding],
    shares: Shares,
    uptime_seconds: float,
    *,
    sees_all_work: bool,
) -> Sequence[Offer]:
    """Without those that rule 6 holds back. `served` are the jobs held now or lately."""
    safe = [offer for offer in offers if not _is_last_of_several(offer, shares.attempts)]
    if len(safe) == len(offers) or uptime_seconds >= _STEADY_AFTER_SECONDS:
        return offers
    jobs: list[Offer | Holding] = [*offers, *served]
    is_alone = sees_all_work and len(jobs) == 1
    return safe if any(job.was_cut_off for job in jobs) and not is_alone else offers


def _is_last_of_several(offer: Offer, attempts: int) -> bool:
    return offer.needs_agent and 0 < offer.strikes == attempts - 1


def choose(
    offers: Sequence[Offer],
    held: Collection[Holding],
    lately: Collection[Holding],
    shares: Shares,
    now: float,
) -> dict[str, Holding]:
    """By job id. `offers` come oldest first; `lately` are the turns that ended last."""
    taken = list(held)
    places = _places_used(held)
    workers = Counter(each.account for each in held)
    suspects = [each.alone_until for each in held if each.alone_until is not None]
    chosen, out_of_bytes = {}, set()
    for offer in _in_fair_order(offers, [*held, *lately]):
        is_agent_full = offer.needs_agent and places[offer.agent] >= shares.agents
        if workers[offer.account] >= shares.workers or is_agent_full:
            continue
        wanted = holding(offer, shares, now)
        if wanted.alone_until and suspects and (wanted.alone_until == inf or max(suspects) > now):
            continue
        if offer.file_bytes > SMALL_FILES_BYTES and (
            offer.account in out_of_bytes
            or not shares.has_room(offer.account, offer.file_bytes, taken)
        ):
            out_of_bytes.add(offer.account)
            continue
        chosen[offer.id] = wanted
        taken.append(wanted)
        places[offer.agent] += offer.needs_agent
        workers[offer.account] += 1
        suspects += [wanted.alone_until] if wanted.alone_until else []
    return chosen


def _in_fair_order(offers: Sequence[Offer], served: Collection[Holding]) -> list[Offer]:
    if len(offers) < 2:
        return list(offers)
    turns = Counter((each.account, each.sender) for each in served)

    def turns_with(offer: Offer) -> int:
        turns[offer.account, offer.sender] += 1
        return turns[offer.account, offer.sender]

    # Each key is taken once, in order, and the sort is stable.
    return sorted(offers, key=turns_with)
