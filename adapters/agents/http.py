"""An agent in any language: the turn goes out as JSON, the answer streams back as NDJSON."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from attrs import field, fields_dict, frozen
from cattrs import Converter

from threadwise.adapters.agents.body import Base64
from threadwise.adapters.agents.endpoint import Endpoint, json_object
from threadwise.domain.conversation.answer import BadOutput, Pace, read_file
from threadwise.domain.conversation.turn import File, Notice, React, Turn
from threadwise.domain.conversation.wishes import HandOver, Later, Question, State
from threadwise.domain.inputs.settings import Fault, token_faults, url_faults
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.agent import Output
from threadwise.ports.checks import CheckedAgent, Finding

_NEEDS = {
    "text": '"text", a string',
    "notice": '"text", a string',
    "file": '"name" and "data"',
    "reaction": '"emoji", a string',
    "state": '"value"',
    "question": '"text", a string',
    "hand_over": '"note", a string, or none',
    "later": '"seconds" and "note"',
}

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
        case {"type": "reaction", "emoji": str(emoji)}:
            return React(emoji)
        case {"type": "state", "value": value}:
            return State(value)
        case {"type": "later", "seconds": seconds, "note": note}:
            return Later(seconds, note)
        case {"type": "hand_over"}:
            return HandOver(line.get("note") or "")
        case {"type": "question", "text": str()}:
            return _question(line)
        case {"type": str(kind)} if kind in _NEEDS:
            raise BadOutput(f"a {kind} line needs {_NEEDS[kind]}")
        case _:
            kinds = ", ".join(f'"{kind}"' for kind in _NEEDS)
            raise BadOutput(f'the "type" of a line must be one of {kinds}')


def _question(line: Json) -> Question:
    """A field that is null counts as left out. The gateway checks the values, as for any agent."""
    given = {key: value for key, value in line.items() if key != "type" and value is not None}
    # A misspelt "who" must not hand the decision to the person who asked.
    if unknown := given.keys() - fields_dict(Question):
        raise BadOutput(f"a question line has no field {one_line(min(unknown), 40)!r}")
    for key in ("options", "who"):
        if not isinstance(given.get(key, []), list | str):
            raise BadOutput(f'the "{key}" of a question line must be a list of strings')
    return Question(**given)
