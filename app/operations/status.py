"""Each account's health, and what waits or has failed."""

from collections.abc import Sequence

from attrs import asdict

from threadwise.app.operations.reports import job, time
from threadwise.domain.audit.records import AccountStatus
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records

_LISTED = 20


async def status(records: Records, names: Sequence[str]) -> Json:
    states = await records.accounts(names)
    troubles = await records.troubles(names, _LISTED)
    return {
        "ok": all(state.health == "listening" for state in states),
        "accounts": list(map(_account, states)),
        "failed": list(map(job, troubles.failed)),
        "delayed": list(map(job, troubles.delayed)),
        "unauthenticated": [
            asdict(sender) | {"latest_at": time(sender.latest_at)}
            for sender in troubles.unauthenticated
        ],
    }


def _account(state: AccountStatus) -> Json:
    return {
        "name": state.name,
        "health": state.health,
        "problem": state.problem,
        "agent_problem": state.agent_fault,
        "last_contact_at": time(state.last_contact_at),
        "last_message_at": time(state.last_message_at),
        "lag_seconds": round(state.lag_seconds, 1),
        "waiting_turns": state.waiting_turns,
        "waiting_deliveries": state.waiting_deliveries,
        "failed": state.failed,
        "bounced": state.bounced,
    }
