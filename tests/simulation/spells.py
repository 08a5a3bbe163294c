"""Stretches of time in which something is amiss."""

from attrs import define, field


@define
class Spells:
    _times: list[tuple[float, float]] = field(factory=list)

    def add(self, began, seconds):
        self._times.append((began, began + seconds))

    def left(self, now):
        """The seconds until the present one is over, or 0."""
        return max((ends - now for began, ends in self._times if began <= now < ends), default=0)

    def touch(self, start, end, *, lingering=0):
        """Whether there was one in that time, or up to `lingering` seconds before it."""
        return any(began <= end and start <= ended + lingering for began, ended in self._times)

    def __bool__(self):
        return bool(self._times)
