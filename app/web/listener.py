"""The HTTP side of a gateway, which may have none, and changing its settings."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from threadwise.app.config.http import HttpServer


class Listener:
    def __init__(
        self,
        settings: HttpServer | None,
        serving: Callable[[HttpServer], AbstractAsyncContextManager[None]],
    ) -> None:
        self._settings, self._serving = settings, serving
        self._open = AsyncExitStack()

    async def __aenter__(self) -> None:
        self._open = await self._listen(self._settings)

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def change_to(self, new: HttpServer | None) -> None:
        """If it raises, the old settings are served."""
        if new == (old := self._settings):
            return
        if old and new and old.port == new.port:
            await self._open.aclose()
            try:
                self._open = await self._listen(new)
            except Exception:
                self._open = await self._listen(old)
                raise
        else:
            before, self._open = self._open, await self._listen(new)
            await before.aclose()
        self._settings = new

    async def _listen(self, settings: HttpServer | None) -> AsyncExitStack:
        stack = AsyncExitStack()
        if settings:
            await stack.enter_async_context(self._serving(settings))
        return stack
