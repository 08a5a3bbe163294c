"""The thread that talks to a database, so that a commit never stalls the event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

from threadwise.adapters.store.database import T


class StoreThread:
    """A daemon, unlike a pool's threads: a call that hangs must not keep the process alive."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, name="threadwise-store", daemon=True)
        self._has_ended = False

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        if self._has_ended:
            raise RuntimeError("the store is closed")
        if self._thread.ident is None:
            self._thread.start()
        result = asyncio.get_running_loop().create_future()
        self._calls.put(partial(_answer, call, result))
        return result

    def end(self) -> None:
        """After the calls that it already has."""
        self._has_ended = True
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # it may hold a large file


def _answer(call: Callable[[], Any], result: asyncio.Future[Any]) -> None:
    if result.cancelled():
        return
    try:
        settle = partial(result.set_result, call())
    except BaseException as error:
        settle = partial(result.set_exception, error)
    with suppress(RuntimeError):  # the loop has closed meanwhile
        result.get_loop().call_soon_threadsafe(lambda: result.cancelled() or settle())
