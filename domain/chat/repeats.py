"""Ending the loop with a bridge that repeats the bot's posts as a person's.

1. A message repeats the bot if, less a prefix such as "<bot> ", it is one of the bot's latest posts
   in the channel, or nothing but lines of them. White space, case and markup do not count.
2. A sender's repeats are answered `max_bot_turns` times in a row. Anything else starts anew.
3. What a person may write too gets ten times as many: their own words again, which the bot has
   said back, or a post of the bot's between a few other words.

Only short hashes are remembered, of senders too.
"""

import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice

from attrs import evolve, field, frozen

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.memory import Memory

LAPSE_SECONDS = 3600
_MAX_HASHES = 200
_MAX_LINES = 100
_MAX_THREADS = 8
_MAX_SENDERS = 8
_BENEFIT_OF_DOUBT = 10
_MAX_FRAME_WORDS = 6
_MIN_FRAMED_CHARACTERS = 16
_MAX_PREFIX_CHARACTERS = 120
_MAX_PREFIXES = 8
_PREFIX_END = re.compile(r"[>\]):|»›】：]| [-–—] ")
# What a bridge may add or drop: a link's address, HTML, a fence's language, an emoji's name.
_MARKUP = re.compile(r"https?://[^\s<>|)]+|</?[a-z]+>|&#?\w+;|```\w+$|:[a-z_]+:", re.MULTILINE)
_WORD = re.compile(r"[^\W_]+")


@frozen
class _Lately:
    hashes: str = ""
    threads: dict[str, float] = field(factory=dict)
    senders: dict[str, tuple[int, str, float]] = field(factory=dict)
    """Each one's repeats in a row, the hash of their last own words, and when they last wrote."""


_LATELY = slots.LATELY.holding(_Lately)


def has_just_posted_in(channel: str, thread: str, memory: Memory, now: float) -> bool:
    posted_at = _lately(memory, channel).threads.get(thread)
    return posted_at is not None and now - posted_at < LAPSE_SECONDS


def note_own(post: ChatMessage, memory: Memory, now: float) -> Json:
    """For a post of the bot's, or an edit of one."""
    if not _bare(words := _words(post)):
        return {}
    lately = _lately(memory, post.channel)
    first, *later = islice(filter(None, map(_bare, words.splitlines())), _MAX_LINES)
    new = [*(_hash("line", line) for line in later), _hash(first), _hash(_bare(words))]
    hashes = [*(each for each in lately.hashes.split() if each not in new), *dict.fromkeys(new)]
    threads = lately.threads
    if post.thread and not post.edits:
        threads = dict(sorted((threads | {post.thread: now}).items(), key=lambda each: each[1]))
    noted = _Lately(
        " ".join(hashes[-_MAX_HASHES:]), dict([*threads.items()][-_MAX_THREADS:]), lately.senders
    )
    return _LATELY.put(post.channel, value=noted)


def count(message: ChatMessage, memory: Memory, now: float) -> tuple[int, Json]:
    """How many repeats in a row count against its sender with this one, and what to remember."""
    lately, sender, words = _lately(memory, message.channel), _hash(message.sender), _words(message)
    recent = {who: run for who, run in lately.senders.items() if now - run[2] < LAPSE_SECONDS}
    in_a_row, own_words, _ = recent.pop(sender, (0, "", now))
    these_words = _hash(_bare(words))
    hashes = set(lately.hashes.split())
    is_doubtful = these_words == own_words
    if _is_repeat(words, hashes, is_suspect=in_a_row > 0):
        in_a_row += 1
    elif _frames_a_post(words, hashes):
        in_a_row, is_doubtful = in_a_row + 1, True
    else:
        in_a_row, own_words = 0, these_words
    others = sorted(recent.items(), key=lambda each: each[1][2])
    senders = dict(others[1 - _MAX_SENDERS :]) | {sender: (in_a_row, own_words, now)}
    counted = in_a_row // _BENEFIT_OF_DOUBT if is_doubtful else in_a_row
    return counted, _LATELY.put(message.channel, value=evolve(lately, senders=senders))


def _is_repeat(words: str, hashes: set[str], *, is_suspect: bool) -> bool:
    def is_a_line(line: str) -> bool:
        # A bridge begins with the first line. A person picks one of the bot's suggestions.
        return any(
            _hash(reading) in hashes
            or ((is_suspect or prefixes) and _hash("line", reading) in hashes)
            for prefixes, reading in enumerate(_readings(line))
        )

    if any(_hash(reading) in hashes for reading in _readings(words)):
        return True
    lines = [*islice(filter(str.strip, words.splitlines()), _MAX_LINES)]
    return bool(lines) and all(map(is_a_line, lines))


def _frames_a_post(text: str, hashes: set[str]) -> bool:
    """As "* bot …" and "… (via Slack)" do. A quote with a comment does not."""
    if not hashes or text.startswith(">") or "\n>" in text:
        return False
    words = _bare_words(text)
    edge = range(min(_MAX_FRAME_WORDS + 1, len(words)))
    middles = ("".join(words[front : len(words) - back]) for front in edge for back in edge)
    return any(len(each) >= _MIN_FRAMED_CHARACTERS and _hash(each) in hashes for each in middles)


def _readings(text: str) -> Iterator[str]:
    """The whole, and then what follows each possible prefix."""
    yield _bare(text)
    first_line = text[:_MAX_PREFIX_CHARACTERS].partition("\n")[0]
    for end in islice(_PREFIX_END.finditer(first_line), _MAX_PREFIXES):
        yield _bare(text[end.end() :])


def _lately(memory: Memory, channel: str) -> _Lately:
    return _LATELY.get(memory, channel) or _Lately()


def _words(message: ChatMessage) -> str:
    return message.text or "\n".join(file.name for file in message.files)


def _bare(text: str) -> str:
    """Signs count only where there is nothing else."""
    return "".join(_bare_words(text)) or text.strip()


def _bare_words(text: str) -> list[str]:
    return _WORD.findall(_MARKUP.sub(" ", text).casefold())


def _hash(*parts: str) -> str:
    return sha256(" ".join(parts).encode(errors="surrogatepass")).hexdigest()[:6]
