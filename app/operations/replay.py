"""Running the recorded traffic through other settings."""

from collections.abc import Sequence

from attrs import asdict

from threadwise.domain.audit.replay import Difference, replay
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records
from threadwise.ports.transport import Account


async def compare(records: Records, accounts: Sequence[Account]) -> tuple[Json, list[str]]:
    """What would change, and the recorded accounts that have no rules to replay."""
    recorded = await records.traffic()
    policies = {a.name: a for a in accounts if isinstance(a, ChatPolicy | EmailPolicy)}
    changes = [
        {"name": name, **_described(replay(recorded.get(name, []), policy))}
        for name, policy in policies.items()
    ]
    return {"accounts": changes}, sorted(recorded.keys() - policies.keys())


def _described(difference: Difference) -> Json:
    return {
        "compared": difference.compared,
        "changed": [
            {
                "id": each.record.message_id,
                "sender": each.record.sender_name,
                "was": {"verdict": each.record.verdict, "reason": each.record.reason},
                "would_be": asdict(each.decision),
            }
            for each in difference.verdicts
        ],
        "merges": [{"sessions": each.several, "into": each.one} for each in difference.merges],
        "splits": [{"session": each.one, "into": each.several} for each in difference.splits],
    }
