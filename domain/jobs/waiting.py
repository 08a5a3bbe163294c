"""How long to wait."""

from threadwise.domain.delivery.steps import NotSent, Step

MAX_RETRY_AFTER_SECONDS = 3600


def backoff_seconds(failures: int, *, longest: float = 60) -> float:
    """1, 2, 4 ... seconds after the first, second, third failure."""
    return min(2.0 ** min(failures - 1, 20), longest)


def retry_delay_seconds(step: Step) -> float:
    """The wait before an unsettled step's next try: what the server asked for, else a backoff."""
    if isinstance(step.outcome, NotSent) and step.outcome.retry_after_seconds is not None:
        return min(max(step.outcome.retry_after_seconds, 0.05), MAX_RETRY_AFTER_SECONDS)
    return backoff_seconds(step.failures)


def stream_pause_seconds(steps_so_far: int) -> float:
    """Updates of a growing answer slow down, so that their capped number covers a long one."""
    return 1 + steps_so_far / 4
