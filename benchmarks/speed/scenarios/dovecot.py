"""From a mail's arrival to its answer, beside the time that Dovecot takes to tell an idling client."""

from benchmarks.speed.platforms.mail import mail
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import race


async def measure(rig: Rig) -> list[Row]:
    async with (
        mail(rig) as server,
        server.threadwise("dovecot") as threadwise,
        server.floor() as idler,
    ):
        ours, delay = await race(
            threadwise, idler, rounds=rig.pick(5, quick=1), turns=3, pause=0.15
        )
    title, aim = "Dovecot, arrival to answer (floor: IDLE delay)", Aim("excess", "<=", 50)
    return [
        Row(title, "ms", ours.milliseconds, delay.milliseconds, aim),
        Row("Dovecot, CPU a turn", "ms", ours.cpu_milliseconds),
    ]
