"""In a direct chat, "Reply" is the only way to point at a post, and it opens a thread.

That thread's session therefore starts with the exchange around the post.
"""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from math import inf

from attrs import evolve

from threadwise.domain.chat.context import thread_lines
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.conversation.turn import Context
from threadwise.domain.routing.effects import command_in

MAX_POSTS_A_SIDE = 10


def with_exchange(
    lines: tuple[Context, ...],
    thread: Sequence[ChatMessage],
    around: Sequence[ChatMessage],
    asked_id: str,
    policy: ChatPolicy,
) -> tuple[Context, ...]:
    """The thread's `lines` with the root among its neighbours, and then quoted, to single it out.

    `around` are the top-level posts, oldest first, with the root in its place.
    """
    root = thread[0]
    asked = next((each.sent_at or 0 for each in thread if each.id == asked_id), inf)
    place = [each.id for each in around].index(root.id)
    earlier = _nearest(reversed(around[:place]))
    later = _nearest(each for each in around[place + 1 :] if (each.sent_at or 0) <= asked)
    before, after = thread_lines(earlier[::-1], policy), thread_lines(later, policy)
    if not (before or after):
        return lines
    quoted = [evolve(line, kind="quote") for line in lines if line.id == root.id]
    return (*before, *lines[:1], *after, *lines[1:], *quoted)


def _nearest(posts: Iterable[ChatMessage]) -> list[ChatMessage]:
    """What lies beyond a reset is another conversation."""
    same = takewhile(lambda post: command_in(post.text) != "reset", posts)
    return list(islice(same, MAX_POSTS_A_SIDE))
