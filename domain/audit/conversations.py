"""Conversations as the inspector shows them: a thread, or the top level of a channel."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal

from attrs import evolve, frozen

from threadwise.domain.audit.records import JobRecord, MessageRecord, MessageTrace
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.routing.headings import Heading

Change = Literal["edited", "deleted"]


@frozen(kw_only=True)
class Shown:
    trace: MessageTrace
    heading: Heading
    change: Change | None = None

    @property
    def sender_name(self) -> str:
        return self.heading.sender_name or self.trace.message.sender_name


@frozen(kw_only=True)
class Summary:
    """Its facts are of the whole conversation, whatever was searched for."""

    latest: Shown
    count: int
    title: str
    """A mail's subject or a thread's first words. Empty if none is kept, and at the top level."""
    channel_name: str
    hit: Shown | None = None
    """The latest message that matches."""
    hits: int = 0


@frozen
class Listing:
    summaries: Sequence[Summary]
    older: int | None
    """What to give as `before` for the next page, if there is one."""
    sends: Sequence[JobRecord] = ()
    """Those that match. They go on over pages of their own."""
    older_sends: int | None = None


@frozen(kw_only=True)
class Position:
    """Which messages of a conversation to show: by default its last."""

    at: int | None = None
    until: int | None = None
    since: int | None = None

    def among(self, seqs: Sequence[int], limit: int) -> slice:
        if self.since is not None:
            start = min(bisect_left(seqs, self.since), len(seqs) - 1)
            return slice(start, min(start + limit, len(seqs)))
        if self.until is not None:
            end = bisect_right(seqs, self.until) or limit
        elif self.at is not None:
            end = max(bisect_right(seqs, self.at) + limit // 2, limit)
        else:
            end = len(seqs)
        end = min(end, len(seqs))
        return slice(max(end - limit, 0), end)


@frozen(kw_only=True)
class ConversationPage:
    summary: Summary
    messages: Sequence[Shown]
    sends: Sequence[JobRecord]
    earlier: int | None
    """What to give as `until` for the page before, if there is one."""
    later: int | None
    """And as `since` for the next."""


def change_to(message: MessageRecord, later: Sequence[MessageRecord]) -> Change | None:
    """Anyone whom the server lets may delete a message, but only its sender edits it."""
    if any(each.facts.get("deletes") == message.message_id for each in later):
        return "deleted"
    editors = (each.sender for each in later if each.facts.get("edits") == message.message_id)
    return "edited" if message.sender in editors else None


def title_of(first: Shown) -> str:
    """A record from before headings were kept has its subject only in the reply."""
    replies = (step.envelope.get("subject") for job in first.trace.jobs for step in job.steps)
    subject = first.heading.subject or next(filter(None, replies), "")
    return (
        str(subject).removeprefix("Re:").strip() or first.heading.opening or first.trace.text or ""
    )


def without_recipients(heading: Heading, people: frozenset[str]) -> Heading:
    to, cc = (
        tuple(each for each in addresses if canonical(each) not in people)
        for addresses in (heading.to, heading.cc)
    )
    return evolve(heading, to=to, cc=cc)
