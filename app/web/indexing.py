"""Keeping the search index up with the records. Nothing is done until somebody searches."""

import asyncio
import logging
from contextlib import suppress

from threadwise.ports.clock import Clock
from threadwise.ports.records import Records
from threadwise.ports.store import StoreError

logger = logging.getLogger(__name__)

PAGES_BEFORE_A_SEARCH = 5
# SQLite lets a waiting writer try again only this often, and a turn must get in between two pages.
_PAUSE_SECONDS = 0.1


class Indexer:
    def __init__(self, records: Records, clock: Clock) -> None:
        self._records, self._clock = records, clock
        self._is_behind = asyncio.Event()

    async def catch_up(self) -> int:
        """As far as a person would wait. Returns the backlog, which `run` then works off."""
        if not await self._records.search_backlog():
            return 0
        if not self._is_behind.is_set():
            with suppress(StoreError):  # a store that takes no writes can still be searched
                for _ in range(PAGES_BEFORE_A_SEARCH):
                    if not await self._advance():
                        return 0
            self._is_behind.set()
        return await self._records.search_backlog()

    async def run(self) -> None:
        while await self._is_behind.wait():
            try:
                while await self._advance():
                    pass
            except StoreError as error:
                logger.warning("indexing stops until the next search: %s", error)
            except Exception:  # a damaged record must not end the gateway
                logger.exception("indexing stops until the next search")
            self._is_behind.clear()

    async def _advance(self) -> bool:
        if has_more := await self._records.advance_search():
            await self._clock.sleep(_PAUSE_SECONDS)
        return has_more
