"""Hypothesis strategies for conversations."""

from attrs import frozen
from hypothesis import strategies as st

from threadwise.testing.posts import Post
from threadwise.testing.sandbox import Sandbox

__all__ = ["Conversation", "conversations"]

_WORDS = [
    "hello",
    "deploy",
    "Friday?",
    "thanks",
    "`code`",
    "**now**",
    "@all",
    "😀",
    "naïve",
    "明日",
    "<b>",
    "\nsecond line",
]


@frozen
class _Line:
    sender: str
    text: str
    mention: bool
    direct: bool
    follows: int | None
    waits: bool
    restarts: bool


@frozen
class Conversation:
    """People who start threads, follow up, interrupt and write directly, with a restart at times."""

    _lines: tuple[_Line, ...]

    def play(self, sandbox: Sandbox) -> list[Post]:
        """Hold it in a sandbox, and return the people's posts. Each text starts with its number."""
        posts: list[Post] = []
        for number, line in enumerate(self._lines):
            earlier = [
                post for post, other in zip(posts, self._lines, strict=False) if not other.direct
            ]
            thread = (
                earlier[line.follows % len(earlier)]
                if earlier and line.follows and not line.direct
                else None
            )
            text = f"#{number} {line.text}"
            posts.append(
                sandbox.say(
                    line.sender,
                    text,
                    mention=line.mention,
                    direct=line.direct,
                    thread=thread,
                    wait=line.waits,
                )
            )
            if line.restarts:
                sandbox.restart()
        sandbox.wait()
        return posts


def conversations(
    people: tuple[str, ...] = ("ann", "bo", "cy"), *, max_size: int = 12
) -> st.SearchStrategy[Conversation]:
    """Conversations among `people` of up to `max_size` messages."""
    lines = st.builds(
        _Line,
        sender=st.sampled_from(people),
        text=st.lists(st.sampled_from(_WORDS), min_size=1, max_size=5).map(" ".join),
        mention=st.booleans(),
        direct=st.sampled_from([False, False, False, True]),
        follows=st.none() | st.integers(1, max_size),
        waits=st.booleans(),
        restarts=st.sampled_from([False] * 7 + [True]),
    )
    return st.lists(lines, min_size=1, max_size=max_size).map(tuple).map(Conversation)
