"""An agent behind an AG-UI endpoint. The SDK is loaded only when it is entered."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from importlib import import_module
from typing import Any, Self

from attrs import field, frozen

from threadwise.adapters.agents.endpoint import Endpoint
from threadwise.adapters.agents.extras import missing_extra
from threadwise.adapters.agents.failures import shown
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.settings import Fault, as_tuple, token_faults, url_faults
from threadwise.ports.agent import Output
from threadwise.ports.checks import CheckedAgent, Finding

_MODULES = ("ag_ui", "jsonpatch", "jsonschema")  # another package may have brought only the SDK


@frozen(kw_only=True)
class AgUiAgent(Endpoint, CheckedAgent):
    """Posts runs to `url`, with `token` as a bearer token. `approvers` answer its interrupts."""

    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    approvers: tuple[str, ...] = field(default=(), converter=as_tuple)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        absent = (fault for module in _MODULES for fault in missing_extra(module, "ag-ui"))
        yield from dict.fromkeys(absent)
        yield from url_faults(values, "url", "http", "https")
        yield from token_faults(values, "token")

    async def __aenter__(self) -> Self:
        import_module("threadwise.adapters.agents.ag_ui.turns")  # not while a person waits
        return await super().__aenter__()

    async def check(self) -> Finding:
        from threadwise.adapters.agents.ag_ui.checks import check_ag_ui

        return await check_ag_ui(self.url, self.token)

    async def __call__(self, turn: Turn) -> AsyncIterator[Output]:
        from threadwise.adapters.agents.ag_ui.turns import Client

        client = Client(
            url=self.url,
            post=partial(self._post, self.url, token=self.token, accept="text/event-stream"),
            shown=partial(shown, url=self.url, token=self.token),
        )
        async with aclosing(client.answer(turn)) as outputs:
            async for output in outputs:
                yield output
