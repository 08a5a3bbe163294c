"""Temporary is not permanent: the one policy for whatever is away.

1. What is away is tried again after 1, 2, 4 ... seconds, up to a longest pause for its kind.
2. If it says how long to wait, that is how long, up to an hour.
3. Being away is no failed attempt. What ends the waiting is a limit on its length.
"""

from attrs import frozen

from threadwise.domain.delivery.steps import NotSent, Step

MAX_RETRY_AFTER_SECONDS = 3600

AWAY_STATUSES = frozenset({429, 502, 503, 504, 529})
"""An HTTP server that answers so is away. It has not judged the request."""


@frozen
class Backoff:
    longest_seconds: float

    def after(self, failures: int, asked_seconds: float | None = None) -> float:
        """The pause after so many failures in a row."""
        if asked_seconds is not None:
            return min(max(asked_seconds, 0.05), MAX_RETRY_AFTER_SECONDS)
        return min(2.0 ** min(failures - 1, 20), self.longest_seconds)


STORE = Backoff(4)
AGENT = Backoff(5)
DOWNLOAD = Backoff(10)
LOGIN = Backoff(15)
ATTEMPT = Backoff(60)
DELIVERY = Backoff(60)
REFUSED_LOGIN = Backoff(300)


def retry_delay_seconds(step: Step) -> float:
    """The wait before an unsettled step's next try."""
    asked = step.outcome.retry_after_seconds if isinstance(step.outcome, NotSent) else None
    return DELIVERY.after(step.failures, asked)


def stream_pause_seconds(steps_so_far: int) -> float:
    """Updates of a growing answer slow down, so that their capped number covers a long one."""
    return 1 + steps_so_far / 4
