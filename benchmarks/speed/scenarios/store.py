"""Turns on a big store beside turns on an empty one, on the Mattermost stand-in.

A turn leaves two messages: the question, and the echo of the answer. The big store's file is in the
page cache. Its long thread is long in the store only; a turn never reads it from the server.
"""

import asyncio
import sys
import time
from pathlib import Path

from attrs import evolve

from benchmarks.speed import filling
from benchmarks.speed.platforms.mattermost import mattermost
from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import TURNS_IN_A_THREAD, Contestant, Exchange, race, talk
from threadwise import Limits


async def measure(rig: Rig) -> list[Row]:
    sessions, thread_length = rig.pick(100_000, quick=10_000), 10_000
    messages = 2 * TURNS_IN_A_THREAD * sessions
    async with mattermost(rig) as server:
        async with server.threadwise("big") as big:
            long = await _fill_a_history(big)
            short = await talk(big, TURNS_IN_A_THREAD, pause=0.1)
            await asyncio.sleep(1)  # until the last echo has been stored
        _grow(rig.state_of("big") / "state.db", short, sessions, long, thread_length)
        async with (
            server.threadwise("big") as big,
            server.threadwise("empty", "other") as empty,
        ):
            full = await _fill_a_history(empty)
            on_empty, on_big, in_full, in_long = await race(
                empty,
                big,
                evolve(empty, thread=full[0].question),
                evolve(big, thread=long[0].question),
                rounds=rig.pick(16, quick=4),
                turns=10,
                pause=0.015,
            )
    aim = Aim("ratio", "<=", 1.2)
    stored = f"{messages:,} messages in {sessions:,} sessions"
    thread = f"Thread of {thread_length:,}"
    return [
        Row(
            f"{stored}, a turn (floor: empty store)",
            "ms",
            on_big.milliseconds,
            on_empty.milliseconds,
            aim,
        ),
        Row(f"{stored}, CPU a turn", "ms", on_big.cpu_milliseconds, on_empty.cpu_milliseconds),
        Row(
            f"{stored}, start to ready",
            "s",
            big.bot.start_seconds,
            empty.bot.start_seconds,
            Aim("value", "<", 1),
        ),
        Row(
            f"{thread}, a turn (floor: empty store)",
            "ms",
            in_long.milliseconds,
            on_empty.milliseconds,
            aim,
        ),
        # The agent is sent the whole history, so this one tells its cost from that of the store's size.
        Row(
            f"{thread}, a turn (floor: empty store, full history)",
            "ms",
            in_long.milliseconds,
            in_full.milliseconds,
        ),
    ]


async def _fill_a_history(contestant: Contestant) -> list[Exchange]:
    opening = await contestant.ask(None)
    turns = Limits().history_length // 2
    return [opening, *await talk(evolve(contestant, thread=opening.question), turns, pause=0)]


def _grow(
    path: Path, short: list[Exchange], sessions: int, long: list[Exchange], length: int
) -> None:
    """Copy the short thread whole, and the long one's last turn within its thread."""
    started = time.monotonic()
    with filling.bulk_loading(path) as db:
        thread_ids, turn_ids = _ids(short), _ids(long[-1:])
        thread, turn = filling.rows_naming(db, thread_ids), filling.rows_naming(db, turn_ids)
        filling.multiply(db, thread, thread_ids, sessions)
        filling.multiply(db, turn, turn_ids, length // 2 - len(long))
        counts = filling.row_counts(db)
    summary = ", ".join(f"{count:,} {table}" for table, count in counts.items() if count > 1)
    if counts.get("messages", 0) < 2 * len(short) * sessions + length:
        raise Unmeasured(f"copying the turns' rows gave too few messages: {summary}")
    size, seconds = path.stat().st_size / 1e6, time.monotonic() - started
    print(f"filled {size:,.0f} MB in {seconds:.0f} s: {summary}", file=sys.stderr)


def _ids(exchanges: list[Exchange]) -> list[str]:
    return [id_ for exchange in exchanges for id_ in (exchange.question, exchange.answer.id)]
