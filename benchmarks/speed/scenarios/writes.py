"""What a chat turn asks of SQLite. These counts do not depend on the machine."""

import asyncio

from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from tests.support.costs import bytes_for_a_streamed_answer, cost_of_a_turn


async def measure(rig: Rig) -> list[Row]:
    cost = await cost_of_a_turn("mattermost", rig.directory)
    stored = await asyncio.to_thread(bytes_for_a_streamed_answer)
    return [
        Row("a Mattermost turn on SQLite", "flushes", cost.flushes, aim=Aim("value", "<=", 2)),
        Row(
            "a Mattermost turn on SQLite", "statements", cost.statements, aim=Aim("value", "<=", 20)
        ),
        Row("stored for 4 KB streamed over 30 s", "KB", stored / 1000, aim=Aim("value", "<", 12)),
    ]
