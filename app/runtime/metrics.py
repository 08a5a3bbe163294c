"""What one account has done since this process started."""

from bisect import bisect_left
from collections import Counter

from attrs import Factory, define

AGENT_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


@define
class AccountMetrics:
    messages: Counter[tuple[str, str]] = Factory(Counter)
    """By verdict and reason."""
    steps: Counter[tuple[str, str]] = Factory(Counter)
    """By action and outcome."""
    jobs: Counter[tuple[str]] = Factory(Counter)
    """By ending."""
    agent_runs: Counter[int] = Factory(Counter)
    """By the index of the first of `AGENT_SECONDS` that a run stayed within."""
    agent_seconds: float = 0

    def agent_ran(self, seconds: float) -> None:
        self.agent_runs[bisect_left(AGENT_SECONDS, seconds)] += 1
        self.agent_seconds += seconds
