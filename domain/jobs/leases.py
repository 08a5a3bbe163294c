"""How long a gateway may count on a job or a seat, where several share a store."""

LEASE_SECONDS = 10
RENEWAL_SECONDS = 2

_LONGEST_LEASE_SECONDS = 60


def lease_seconds(commit_seconds: float) -> float:
    """A lease must outlast the commit that renews it, however slow commits are just now."""
    return min(LEASE_SECONDS + 2 * commit_seconds, _LONGEST_LEASE_SECONDS)


def proves_lease(commit_seconds: float, previous_seconds: float) -> bool:
    """Whether a job is still held when a commit for it has returned.

    After a slow one the process may have stalled, so it commits again. If that is about as slow,
    it is the store that is slow, and more commits would prove no more.
    """
    return commit_seconds < previous_seconds + LEASE_SECONDS / 2
