"""Deciding before the transaction, for accounts with a user's own policy function.

That may be slow, and must hold no lock and no other account up. So it runs on a thread, and the
transaction only checks that the memory still holds what was read.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import copy_context
from copy import deepcopy
from functools import partial
from threading import get_ident
from typing import Any, TypeVar

from threadwise.app.runtime.plug_ins import consult
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination
from threadwise.ports.store import Recalls, Store

T = TypeVar("T", Routed, Destination)


class Stale(Exception):
    """The memory has changed since, so the decision must be made again."""


class _Reading:
    def __init__(self, recall: Callable[[str], Any], known: dict[str, Any]) -> None:
        self._recall, self._known = recall, known
        self.read: dict[str, Any] = {}

    def get(self, key: str, /) -> Any:
        if key not in self._known:
            self._known[key] = self._recall(key)
        self.read[key] = self._known[key]
        return deepcopy(self.read[key])  # rules may change what they get


def has_own_functions(rules: object) -> bool:
    policy = getattr(rules, "policy", None)
    return any(getattr(policy, name, None) for name in ("admission", "session_key"))


async def rehearsed(
    decisions: Sequence[Callable[[Memory], T]], rules: object, store: Store, account: str
) -> Sequence[Callable[[Memory], T]]:
    """The same decisions, made already. Each may raise Stale."""
    if not (decisions and has_own_functions(rules) and isinstance(store, Recalls)):
        return decisions
    loop, loops_thread = asyncio.get_running_loop(), get_ident()

    def recall(key: str) -> Any:
        return asyncio.run_coroutine_threadsafe(store.recall(account, key), loop).result()

    def decide_all() -> Sequence[Callable[[Memory], T]]:
        if get_ident() == loops_thread:  # a loop on a fake clock has no threads
            return decisions
        made: list[Callable[[Memory], T]] = []
        known: dict[str, Any] = {}
        for decide in decisions:
            result = consult(decide, memory := _Reading(recall, known))
            known |= {} if isinstance(result, Exception) else result.remember
            made.append(partial(_if_unchanged, result, memory.read))
        return made

    # Not the loop's own pool, which one account's slow calls would fill.
    return await loop.run_in_executor(DaemonThreads(), copy_context().run, decide_all)


def _if_unchanged(result: T | Exception, read: dict[str, Any], memory: Memory) -> T:
    if any(memory.get(key) != value for key, value in read.items()):
        raise Stale
    if isinstance(result, Exception):
        raise result
    return result
