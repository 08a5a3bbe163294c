"""One line per event, readable or JSON. Other people's text can add no line and no escape."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

from attrs import frozen

from threadwise.domain.inputs.settings import redacted

logger = logging.getLogger("threadwise")

_PLAIN_VALUE = re.compile(r'[^\s"]+')
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@frozen
class Event:
    """A log message with fields. It reads well under any formatter."""

    name: str
    fields: dict[str, object]

    def __str__(self) -> str:
        return printable(
            " ".join([self.name, *(f"{k}={_quoted(v)}" for k, v in self.fields.items())])
        )


def log(level: int, name: str, /, *, trace: BaseException | None = None, **fields: object) -> None:
    if logger.isEnabledFor(level):
        present = {key: value for key, value in fields.items() if value not in (None, "")}
        cause = (type(trace), trace, trace.__traceback__) if trace else None
        # `logger.log` would walk the stack, only to find this line.
        logger.handle(
            logger.makeRecord(logger.name, level, __file__, 0, Event(name, present), (), cause)
        )


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _quoted(value: object) -> str:
    text = str(value)
    return text if _PLAIN_VALUE.fullmatch(text) else json.dumps(text, ensure_ascii=False)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._redacted = partial(redacted, secrets=tuple(secrets))

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        time = time.replace("+00:00", "Z")
        trace = self._redacted(self.formatException(record.exc_info)) if record.exc_info else ""
        if isinstance(record.msg, Event):
            # Ids come from the platform; only an error's text can have picked up a secret.
            event = Event(record.msg.name, dict(record.msg.fields))
            if "error" in event.fields:
                event.fields["error"] = self._redacted(str(event.fields["error"]))
        else:
            event = Event(self._redacted(record.getMessage()), {})
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "event": event.name}
            return json.dumps(
                line | event.fields | ({"trace": trace} if trace else {}), default=str
            )
        trace_lines = [f"    {printable(line)}" for line in trace.splitlines()]
        return "\n".join([f"{time} {record.levelname:<7} {event}", *trace_lines])


def configure(*, as_json: bool = False, secrets: Iterable[str] = ()) -> None:
    """Log to standard error, unless the program has set up logging itself."""
    if not logger.hasHandlers():
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Formatter(as_json, secrets))
        logging.root.addHandler(handler)
        logger.setLevel(logging.INFO)
