"""What became of a message."""

from threadwise.app.operations import reports
from threadwise.domain.inputs.wire import Json
from threadwise.ports.records import Records


async def why(records: Records, reference: str, last: int) -> Json:
    found = await records.find(reference, last)
    return {
        "messages": list(map(reports.message, found.traces)),
        "sends": list(map(reports.job, found.sends)),
    }
