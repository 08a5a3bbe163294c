"""An agent in any language: the turn goes out as JSON, the answer streams back as NDJSON."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from attrs import field, frozen
from cattrs import Converter

from threadwise.adapters.agents.body import Base64
from threadwise.adapters.agents.endpoint import Endpoint, json_object
from threadwise.domain.conversation.answer import BadOutput, Pace, read_file
from threadwise.domain.conversation.turn import File, Notice, Turn
from threadwise.domain.inputs.settings import Fault, token_faults, url_faults
from threadwise.domain.inputs.wire import Json
from threadwise.ports.agent import Output
from threadwise.ports.checks import CheckedAgent, Finding

_converter = Converter()
_converter.register_unstructure_hook(
    File,
    lambda file: {
        "name": file.name,
        "media_type": file.media_type,
        "data": Base64(file.data),
    },
)


@frozen(kw_only=True)
class HttpAgent(Endpoint, CheckedAgent):
    """Posts each turn to `url`, with `token` as a bearer token. docs/agents.md has the protocol."""

    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from url_faults(values, "url", "http", "https")
        yield from token_faults(values, "token")

    async def check(self) -> Finding:
        from threadwise.adapters.agents.checks import check_http

        return await check_http(self.url, self.token)

    async def __call__(self, turn: Turn) -> AsyncIterator[Output]:
        pace = Pace(time.monotonic())
        async with aclosing(
            self._post(self.url, _converter.unstructure(turn), self.token)
        ) as lines:
            async for line in lines:
                output = _output(json_object(line)) if line and not line.isspace() else None
                pace = pace.after(output, time.monotonic(), size=len(line))
                if output is not None:
                    yield output


def _output(line: Json) -> Output:
    match line:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "notice", "text": str(text)}:
            return Notice(text)
        case {"type": "file"}:
            return read_file(line)
        case {"type": "text" | "notice"}:
            raise BadOutput(f'a {line["type"]} line needs "text", a string')
        case _:
            raise BadOutput('the "type" of a line must be "text", "notice" or "file"')
