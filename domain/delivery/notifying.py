"""Notifying those whom an answer names, although it is shown while it grows.

1. Where an edit can notify, they are notified when the answer is complete. So nobody is called by
   half a name or by code that is not closed yet, and a bot that takes over reads all of it.
2. Elsewhere a message that would gain a name stays as it is until the answer is complete, and is
   then posted anew. A name that may still grow is not shown.
"""

from attrs import evolve

from threadwise.domain.delivery.layout import ChatLayout, Layout, Part, PartKind

_LONGEST_NAME = 256


def with_mentions(part: Part, layout: Layout) -> Part:
    """A part of a complete answer."""
    if not (isinstance(layout, ChatLayout) and layout.edits_notify):
        return part
    names = _names(part.text, layout) if part.kind is PartKind.CONTENT else set()
    return evolve(part, mentions=tuple(sorted(names))) if names else part


def needs_new_post(shown: Part, part: Part, layout: Layout) -> bool:
    return _only_posts_notify(layout) and bool(
        _names(part.text, layout) - _names(shown.text, layout)
    )


def ends_in_a_name(text: str, layout: Layout) -> bool:
    """Whether showing it now could notify Bo of what is for Bob."""
    if not _only_posts_notify(layout):
        return False
    last_word = text[-_LONGEST_NAME:].rpartition(" ")[2]
    return bool(_names(last_word, layout) - _names(f"{last_word}x", layout))


def _only_posts_notify(layout: Layout) -> bool:
    return isinstance(layout, ChatLayout) and not layout.edits_notify


def _names(text: str, layout: Layout) -> set[str]:
    find = layout.mentions if isinstance(layout, ChatLayout) else None
    return set(find(text)) if find else set()
