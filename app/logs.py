"""One line per event, readable or JSON. Other people's text can add no line and no escape."""

import json
import logging
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial

from attrs import frozen

from threadwise.domain.inputs.settings import redacted

logger = logging.getLogger("threadwise")

LEVELS = ("debug", "info", "warning", "error")

# Below a warning, these tell of whole requests. Agents that we ship use them within a turn.
_TALKATIVE = ("a2a", "acp", "aioimaplib", "asyncio", "httpcore", "httpx", "mau")
_turn: ContextVar[dict[str, object]] = ContextVar("turn")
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


@contextmanager
def in_turn(turn_id: str) -> Iterator[None]:
    """What other code logs meanwhile, in this task or those it starts, bears the turn's id."""
    fields: dict[str, object] = {"turn": turn_id}
    _turn.set(fields)
    try:
        yield
    finally:
        fields.clear()  # a task that outlives the turn may go on to serve others


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _quoted(value: object) -> str:
    text = str(value)
    return text if _PLAIN_VALUE.fullmatch(text) else json.dumps(text, ensure_ascii=False)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Collection[str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._redacted = partial(redacted, secrets=secrets)  # a reload adds to them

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
            source = {} if record.name == logger.name else {"logger": record.name}
            event = Event(self._redacted(record.getMessage()), source | _turn.get({}))
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "event": event.name}
            return json.dumps(
                line | event.fields | ({"trace": trace} if trace else {}), default=str
            )
        trace_lines = [f"    {printable(line)}" for line in trace.splitlines()]
        return "\n".join([f"{time} {record.levelname:<7} {event}", *trace_lines])


def configure(
    *, as_json: bool = False, level: str | None = None, secrets: Collection[str] = ()
) -> None:
    """Log to standard error, unless the program has set up logging itself."""
    if level and level.lower() not in LEVELS:
        raise ValueError(f"the log level must be one of {', '.join(LEVELS)}, not {level!r}")
    if level or not logger.hasHandlers():
        logger.setLevel((level or "info").upper())
    if logger.hasHandlers():
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json, secrets))
    handler.setLevel(logger.level if level else logging.NOTSET)
    handler.addFilter(partial(_is_wanted, logging.root.level))
    for library in map(logging.getLogger, _TALKATIVE):
        library.setLevel(library.level or logging.root.level)
    logging.root.setLevel(min(logging.root.level, logger.level))
    logging.root.addHandler(handler)


def _is_wanted(root_level: int, record: logging.LogRecord) -> bool:
    """The root's level is lowered for agents alone: libraries would log people's messages."""
    if record.levelno >= root_level or _turn.get({}):
        return True
    source = logging.getLogger(record.name)
    while source.parent and not source.level:
        source = source.parent
    return source is not logging.root


def format_stray_lines(*, as_json: bool) -> None:
    """For the warnings of a command that sets up no logging."""
    if logging.lastResort:
        logging.lastResort.setFormatter(_Formatter(as_json, ()) if as_json else None)
