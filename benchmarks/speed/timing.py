"""Timing turns. Contestants take rounds in turn, so that a drift of the machine hits all alike."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import count
from statistics import median
from typing import TypeVar

from attrs import frozen

from benchmarks.speed.rig import PATIENCE_SECONDS, Process, Unmeasured

T = TypeVar("T")

TURNS_IN_A_THREAD = 5

_numbers = count()


def new_question() -> tuple[str, str]:
    """A text, and its last word, by which its answer is known."""
    mark = f"q{next(_numbers)}"
    return f"Which of the two plans for the release should we follow, and why? {mark}", mark


@frozen
class Heard:
    id: str
    thread: str | None
    at: float


class Answers:
    """What a person has heard from the bots, by the mark of its question."""

    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Future[Heard]] = {}
        self._unasked: list[str] = []

    def expect(self, mark: str) -> None:
        self._waiting[mark] = asyncio.get_running_loop().create_future()

    def hear(self, text: str, id_: str, thread: str | None) -> None:
        waiting = self._waiting.get(text.strip().rpartition(" ")[2])
        if waiting and not waiting.done():
            waiting.set_result(Heard(id_, thread, time.perf_counter()))
        else:
            self._unasked.append(text)

    async def to(self, mark: str) -> Heard:
        try:
            return await asyncio.wait_for(self._waiting[mark], PATIENCE_SECONDS)
        except TimeoutError:
            raise Unmeasured(f"question {mark} got no answer in {PATIENCE_SECONDS} s") from None
        finally:
            del self._waiting[mark]
            self.check()

    def check(self) -> None:
        if self._unasked:
            raise Unmeasured(f"a bot answered twice, or said something else: {self._unasked[0]!r}")


@frozen
class Exchange:
    question: str
    asked_at: float
    answer: Heard

    @property
    def seconds(self) -> float:
        return self.answer.at - self.asked_at


Ask = Callable[[str | None], Awaitable[Exchange]]
"""Ask one bot a question in the thread with this root, or with None in a new one."""


def in_thread(exchange: Exchange, root: str | None) -> Exchange:
    if exchange.answer.thread != (root or exchange.question):
        raise Unmeasured(f"the answer to {exchange.question} is in the wrong thread")
    return exchange


@frozen
class Contestant:
    ask: Ask
    bot: Process | None = None
    thread: str | None = None
    """The one thread to talk in. Without it, each has `TURNS_IN_A_THREAD` turns."""


@frozen
class Timing:
    """Medians: of every turn's time, and of each round's CPU time a turn."""

    milliseconds: float
    cpu_milliseconds: float


async def talk(contestant: Contestant, turns: int, pause: float) -> list[Exchange]:
    """The pause lets a bot finish what it does after answering, which counts as its CPU time."""
    exchanges: list[Exchange] = []
    for number in range(turns):
        opens = number % TURNS_IN_A_THREAD == 0
        root = contestant.thread or (None if opens else exchanges[-1].answer.thread)
        exchanges.append(await contestant.ask(root))
        await asyncio.sleep(pause)
    return exchanges


async def interleaved(runs: Sequence[Callable[[], Awaitable[T]]], rounds: int) -> list[list[T]]:
    """Each run's results. The order flips every round, and an extra first round warms up."""
    results: list[list[T]] = [[] for _ in runs]
    for number in range(rounds + 1):
        for run, found in list(zip(runs, results, strict=True))[:: -1 if number % 2 else 1]:
            found.append(await run())
    return [found[1:] for found in results]


async def race(*contestants: Contestant, rounds: int, turns: int, pause: float) -> list[Timing]:
    async def one_round(contestant: Contestant) -> tuple[list[float], float]:
        cpu = contestant.bot.cpu_seconds if contestant.bot else float
        before = cpu()
        exchanges = await talk(contestant, turns, pause)
        return [exchange.seconds for exchange in exchanges], (cpu() - before) / turns

    return [
        Timing(
            1000 * median(seconds for times, _ in results for seconds in times),
            1000 * median(cpu for _, cpu in results),
        )
        for results in await interleaved([lambda c=c: one_round(c) for c in contestants], rounds)
    ]


async def turns_a_second(ask: Ask, roots: Sequence[str | None]) -> float:
    """One question for each root, all at once. Each must be answered once, and in its thread."""
    started = time.perf_counter()
    exchanges = await asyncio.gather(*map(ask, roots))
    seconds = max(exchange.answer.at for exchange in exchanges) - started
    await asyncio.sleep(0.3)  # what follows the last answers must not slow the next contestant
    return len(roots) / seconds
