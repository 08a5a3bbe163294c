"""Whether what someone said answers a question, and whether they may.

1. An answer is an option or its number, in any case, with or without mentions and closing
   punctuation. With no options, any text is.
2. On the question's post, thumbs up or a tick is "yes", thumbs down or a cross "no", and a digit
   that option.
3. It counts by when it was given: after the question was shown, and before it expired.
4. Of several questions, it is for the one whose post it replies to, even if that is closed; else
   for the only one that it fits; else for the only one of those that its sender may decide.
5. `who` narrows `allow`, and never widens it. Someone else's option is refused; with no options,
   only their plain yes or no is, so that they can still talk.
6. To a review, any other text is an answer too. No clock's skew is allowed for: a "send" that was
   meant for one draft must not count for the next.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from math import inf
from typing import Protocol

from attrs import field, frozen

from threadwise.domain.conversation.commands import numbered
from threadwise.domain.inputs.settings import as_tuple
from threadwise.domain.routing import slots
from threadwise.domain.routing.memory import Memory

ANY_THREAD = "*"
_CLOCK_SKEW_SECONDS = 5
_MAX_ANSWER_CHARACTERS = 2_000
_MENTION = re.compile(r"\[[^\]\n]{0,200}\]\(https://matrix\.to/[^)\s]{0,500}\)|(?<!\w)@[^\s,]+")
_AROUND = " \t\r\n.,;:!?…。、؟،।*_`\"'“”‘’()"
_EMOJI_STYLES = re.compile("[\ufe0e\ufe0f\u20e3\U0001f3fb-\U0001f3ff]")
_EMOJI = {"👍": "yes", "✅": "yes", "👎": "no", "❌": "no", "🔟": "10"}


class Audience(Protocol):
    def allows(self, sender: str, /) -> bool: ...

    def covers(self, entries: tuple[str, ...], sender: str, /) -> bool: ...


@frozen(kw_only=True)
class OpenQuestion:
    """A question that has been shown. `posts` are the ids that its post goes by."""

    id: str
    who: tuple[str, ...] = field(converter=as_tuple)
    options: tuple[str, ...] = field(default=("yes", "no"), converter=as_tuple)
    posts: tuple[str, ...] = field(default=(), converter=as_tuple)
    asked_at: float = -inf
    expires_at: float = inf
    is_review: bool = False


@frozen(kw_only=True)
class StoredQuestion(OpenQuestion):
    """A closed one has expired for all time."""

    session: str = ""
    thread: str = ""

    @property
    def is_closed(self) -> bool:
        return not self.expires_at


@frozen
class Ruling:
    """It answers `question` with `option`. Unless `may_decide`, the question stays open."""

    question: OpenQuestion
    option: str
    may_decide: bool


def judge_answer(
    questions: Sequence[OpenQuestion],
    policy: Audience,
    *,
    sender: str,
    at: float,
    text: str = "",
    emoji: str = "",
    replies_to: Collection[str] = (),
    mentions: Collection[str] = (),
    handle: str = "",
) -> Ruling | None:
    """What a person's message or reaction does to the questions that are open where it was made.

    None if it is an ordinary one. `replies_to` names the post that it replies or reacts to.
    `mentions` are names in `text` that stand for a mention without an @. `handle` is another
    name by which `who` may list the sender.
    """
    if not policy.allows(sender):
        return None
    pointed_at = [
        each for each in questions if not set(each.posts).isdisjoint(as_tuple(replies_to or ()))
    ]
    names, rulings = list(filter(None, (sender, handle))), []
    for each in pointed_at if pointed_at or emoji else questions:
        if emoji:
            option = _by_emoji(emoji, each.options)
        else:
            option = _by_text(text, each.options, as_tuple(mentions))
            option = option or (text.strip() if each.is_review else None)
        skew = 0 if each.is_review else _CLOCK_SKEW_SECONDS
        if option and each.asked_at - skew <= at < each.expires_at:
            may_decide = any(policy.covers(each.who, name) for name in names)
            rulings.append(Ruling(each, option, may_decide))
    if theirs := [ruling for ruling in rulings if ruling.may_decide]:
        return theirs[0] if len(theirs) == 1 else None
    refused = (each for each in rulings if each.question.options or _is_yes_or_no(text, mentions))
    return next(refused, None)


def asked_in(memory: Memory, channel: str, thread: str, post: str) -> dict[str, StoredQuestion]:
    """By id: the open ones of that thread, or of `ANY_THREAD`, the one with that post, and
    the reviews that the thread has had."""
    found = slots.QUESTIONS.get(memory, channel, thread, post) or ()
    return {each["id"]: StoredQuestion(**each) for each in found}


def _by_text(text: str, options: Sequence[str], mentions: Collection[str]) -> str | None:
    if not options:
        return text.strip() or None
    if len(text) > _MAX_ANSWER_CHARACTERS:
        return None
    bare = _without_mentions(text, mentions)
    ways: list[Callable[[str], str]] = [lambda words: words.strip().casefold(), _plain]
    for way in ways:
        for said in (text, bare):
            fitting = [option for option in options if way(option) == way(said) != ""]
            if len(fitting) == 1:
                return fitting[0]
    return _by_emoji(_plain(bare), options)


def _is_yes_or_no(text: str, mentions: Collection[str]) -> bool:
    if len(text) > _MAX_ANSWER_CHARACTERS:
        return False
    said = _EMOJI_STYLES.sub("", _plain(_without_mentions(text, as_tuple(mentions))))
    return _EMOJI.get(said, said) in ("yes", "no")


def _without_mentions(text: str, mentions: Collection[str]) -> str:
    bare = _MENTION.sub(" ", text)
    for name in sorted(filter(None, mentions), key=len, reverse=True):
        bare = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", " ", bare)
    return bare


def _by_emoji(emoji: str, options: Sequence[str]) -> str | None:
    sign = _EMOJI_STYLES.sub("", emoji)
    if sign not in _EMOJI and not sign.isdecimal():
        return None
    meaning = _EMOJI.get(sign, sign)
    return (numbered(options) | {_plain(option): option for option in options}).get(meaning)


def _plain(words: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", words).casefold().split()).strip(_AROUND)
