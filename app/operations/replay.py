"""Running the recorded traffic through other settings."""

from collections.abc import Sequence

from attrs import asdict

from threadwise.app.operations.platforms import replayers
from threadwise.domain.audit.replay import Difference, replay
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records
from threadwise.ports.transport import Account


async def compare(records: Records, accounts: Sequence[Account]) -> tuple[Json, list[str]]:
    """What would change, and the recorded accounts that have no rules to replay."""
    recorded = await records.traffic()
    tried = {a.name: replay(recorded.get(a.name, []), a, replayers()) for a in accounts}
    changes = [{"name": name, **_described(found)} for name, found in tried.items() if found]
    return {"accounts": changes}, sorted(name for name in recorded if not tried.get(name))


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
