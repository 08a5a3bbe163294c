"""Which mail is news when a mailbox has to be read again from the start."""

from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

RESCAN_SECONDS = 7 * 24 * 3600


def written_at(date: str) -> float | None:
    """The time in a Date header, if it has one."""
    with suppress(TypeError, ValueError, OverflowError):
        return mktime_tz(parsedate_tz(date))  # type: ignore[arg-type]
    return None


def may_be_news(arrived_at: float | None, date: str, *, since: float, backlog_until: float) -> bool:
    """Date counts too, since a move to another server may reset every arrival time."""
    if arrived_at is not None and arrived_at <= max(since, backlog_until):
        return False
    written = written_at(date)
    return written is None or written > since
