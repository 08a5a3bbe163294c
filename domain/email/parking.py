"""Mail that the server fails to hand over. It is parked: tried again for as long as it exists.

1. The fault may be the server's. So before a later mail goes ahead, a parked one has another try.
2. If that fails too, the fault is the mail's. It is overtaken, and its tries slow down to hourly.
3. It is reported once it is overtaken, or has failed three times.
"""

from collections.abc import Mapping

from attrs import frozen

from threadwise.domain.jobs.backoff import Backoff

_FAILURES_TO_REPORT = 3
_WHILE_IN_DOUBT = Backoff(60)
_ONCE_OVERTAKEN = Backoff(3600)


@frozen
class Parked:
    failures: int = 0
    due_at: float = 0.0
    is_overtaken: bool = False

    @property
    def is_to_be_reported(self) -> bool:
        return self.is_overtaken or self.failures == _FAILURES_TO_REPORT


def after_failure(parked: Parked, now: float, *, later_mail_was_read: bool) -> Parked:
    failures, is_overtaken = parked.failures + 1, parked.is_overtaken or later_mail_was_read
    backoff = _ONCE_OVERTAKEN if is_overtaken else _WHILE_IN_DOUBT
    return Parked(failures, now + backoff.after(failures), is_overtaken)


def due(lot: Mapping[int, Parked], now: float) -> list[int]:
    return sorted(uid for uid, parked in lot.items() if parked.due_at <= now)


def to_try_before(uid: int, lot: Mapping[int, Parked]) -> list[int]:
    return sorted(other for other, parked in lot.items() if other < uid and not parked.is_overtaken)
