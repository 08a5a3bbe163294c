"""A thousand turns that wait on a slow agent at once."""

from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import turns_a_second

TURNS, AGENT_SECONDS = 1000, 20


async def measure(rig: Rig) -> list[Row]:
    async with (
        mattermost(rig, AGENT_SECONDS) as server,
        server.threadwise("crowd", limits={"concurrent_turns": TURNS}) as gateway,
    ):
        seconds = TURNS / await turns_a_second(gateway.ask, [None] * TURNS)
        memory = gateway.bot.peak_megabytes()
    if seconds >= 2 * AGENT_SECONDS:
        raise Unmeasured("the turns did not all wait at once")
    title = f"{TURNS:,} turns at once on a {AGENT_SECONDS} s agent"
    return [
        Row(f"{title}, until all are answered", "s", seconds),
        Row(f"{title}, peak memory", "MB", memory, aim=Aim("value", "<", 150)),
    ]
