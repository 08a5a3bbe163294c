"""Which agent a message is for: that of the first route that matches, or else the default."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve, field, frozen
from attrs.converters import optional

from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.settings import NO_NAME, Fault, Settings, as_tuple, is_name
from threadwise.domain.routing.effects import DEFAULT_AGENT, Ask, Routed


@frozen(kw_only=True)
class Route(Settings):
    """Gives `agent` the messages that meet all of its other keys. One that is left out is met.

    `senders` takes what `allow` takes. On mail, `channels` are addresses in To or Cc.
    """

    agent: str
    account: str | None = None
    channels: tuple[str, ...] | None = field(default=None, converter=optional(as_tuple))
    senders: tuple[str, ...] | None = field(default=None, converter=optional(as_tuple))

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        for key in ("channels", "senders"):
            if values.get(key) == ():
                yield key, "is empty, so nothing would match; leave it out to match all"


def assigned(
    routed: Routed,
    routes: Sequence[Route],
    account: str,
    is_from: Callable[[tuple[str, ...], Routed], bool],
) -> Routed:
    """With an agent for each turn that it asks for."""

    def matches(route: Route, ask: Ask) -> bool:
        written_to = map(canonical, (*ask.request.message.to, *ask.request.message.cc))
        places = {routed.channel, *written_to}
        return (
            route.account in (None, account)
            and (not route.channels or any({c, canonical(c)} & places for c in route.channels))
            and (not route.senders or is_from(route.senders, routed))
        )

    def with_agent(ask: Ask) -> Ask:
        agent = next((route.agent for route in routes if matches(route, ask)), DEFAULT_AGENT)
        return evolve(ask, request=evolve(ask.request, agent=agent))

    effects = (with_agent(each) if isinstance(each, Ask) else each for each in routed.effects)
    return evolve(routed, effects=tuple(effects))


def is_named_in(entries: tuple[str, ...], routed: Routed) -> bool:
    """For rules that do not say what their entries mean."""
    return "*" in entries or routed.sender in entries


def routing_faults(
    routes: Sequence[Route], agents: Collection[str], accounts: Collection[str]
) -> Iterator[Fault]:
    yield from ((f"agents.{name}", NO_NAME) for name in agents if not is_name(name))
    for number, route in enumerate(routes, start=1):
        for key, name, known in (
            ("agent", route.agent, agents),
            ("account", route.account, accounts),
        ):
            if name is not None and name not in known:
                there_are = ", ".join(known) or "none"
                yield f"route[{number}].{key}", f"no {key} is named {name!r}; there are {there_are}"


def needs_default(routes: Sequence[Route], accounts: Collection[str]) -> bool:
    """Whether a message could match no route."""
    whole = {route.account for route in routes if not (route.channels or route.senders)}
    return None not in whole and not (accounts and whole.issuperset(accounts))


def is_open_to_all(agent: str, routes: Sequence[Route], account: str) -> bool:
    """Whether someone whom no route names could reach the agent through that account."""
    for route in routes:
        if route.account in (None, account) and "*" in (route.senders or "*"):
            if route.agent == agent:
                return True
            if not route.channels:
                return False
    return agent == DEFAULT_AGENT
