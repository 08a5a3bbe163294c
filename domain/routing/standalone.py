"""What the `route_` functions share. They run the gateway's rules for a bot that is not the gateway."""

from typing import Any, Literal

from attrs import frozen

from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Ask, Reset, Routed, Say, Stop
from threadwise.domain.routing.memory import Memory, Updates

_COMMANDS = {Reset: "reset", Stop: "stop", Say: "help"}


@frozen(kw_only=True)
class Routing:
    verdict: Literal["answer", "observe", "ignore"]
    reason: str
    session: str | None
    command: Literal["reset", "stop", "help", "pause", "resume"] | None
    remember: Json
    """Entries for your memory, as in `memory |= routing.remember`. They are plain JSON."""


@frozen
class Updated:
    """A memory with updates on top, neither of them changed."""

    memory: Memory
    updates: Updates

    def get(self, key: str, /) -> Any:
        return self.updates[key] if key in self.updates else self.memory.get(key)


def summary(routed: Routed) -> tuple[Json, Json | None]:
    """The fields of a `Routing`, and the reply address if there is one."""
    replies = [effect for effect in routed.effects if isinstance(effect, Ask | Say | Reset | Stop)]
    fields = {
        "verdict": str(routed.decision.verdict),
        "reason": str(routed.decision.reason),
        "session": routed.session,
        "command": _COMMANDS.get(type(replies[0])) if replies and routed.session else None,
        "remember": dict(routed.remember),
    }
    return fields, replies[0].address if replies and routed.session else None


def a_post(job_id: str = "", *, opens_response: bool) -> Step:
    part = Part(slot="", kind=PartKind.CONTENT)
    return Step(
        job_id=job_id, number=0, action=Action.POST, part=part, opens_response=opens_response
    )


def check_policy(policy: object, kind: type) -> None:
    """Another platform's has most of the same settings, and would fail only on some message."""
    if not isinstance(policy, kind):
        raise TypeError(f"policy must be of type {kind.__name__}, not {type(policy).__name__}")
