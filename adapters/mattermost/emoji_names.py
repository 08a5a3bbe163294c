"""Mattermost has only names for emoji: a short code or Unicode's name, then perhaps a skin tone."""

import re
import unicodedata
from functools import cache
from string import ascii_lowercase

_SKIN_TONES = {
    "🏻": "_light_skin_tone",
    "🏼": "_medium_light_skin_tone",
    "🏽": "_medium_skin_tone",
    "🏾": "_medium_dark_skin_tone",
    "🏿": "_dark_skin_tone",
}
_TONE = re.compile(f"[{''.join(_SKIN_TONES)}]")
_AS_EMOJI = "\ufe0f"
_FLAG_LETTERS = {chr(ord("🇦") + n): letter for n, letter in enumerate(ascii_lowercase)}


def emoji_named(name: str) -> str:
    """A custom emoji stays `:name:`."""
    return _by_name().get(_key(name), f":{name}:")


def names_of(emoji: str) -> list[str]:
    """What a server may call it, likeliest first."""
    bare = emoji.replace(_AS_EMOJI, "")
    tones = "".join(_SKIN_TONES[tone] for tone in dict.fromkeys(_TONE.findall(bare)))
    names = _library().get(_TONE.sub("", bare), ("", []))[1]
    spellings = dict.fromkeys([*names, *(name.replace("_", "-") for name in names)])
    return [name + tones for name in spellings]


def _key(name: str) -> str:
    return name.lower().replace("-", "_")


@cache
def _by_name() -> dict[str, str]:
    ranked = sorted(
        (rank, name, emoji)
        for emoji, _ in _library().values()
        for rank, name in enumerate(names_of(emoji))
    )
    # Where two go by one name, it is for the one whose short code it is.
    return {_key(name): emoji for _, name, emoji in reversed(ranked)}


@cache
def _library() -> dict[str, tuple[str, list[str]]]:
    """By its bare characters, each emoji in full, and its names."""
    from emoji import EMOJI_DATA, STATUS  # it reads its tables as it is imported

    library = {}
    for emoji, data in EMOJI_DATA.items():
        if data["status"] == STATUS["fully_qualified"]:
            bare = emoji.replace(_AS_EMOJI, "")
            names = [name.strip(":") for name in (*data.get("alias", ()), data["en"])]
            if len(bare) == 1:
                names.append(unicodedata.name(bare, "").replace(" ", "_"))
            if set(bare) <= _FLAG_LETTERS.keys():
                names.insert(0, "flag-" + "".join(_FLAG_LETTERS[each] for each in bare))
            # "+1" before "thumbsup": people's clicks use it, and the two would be counted apart.
            names = [name.lower() for name in names if re.fullmatch(r"[\w+-]+", name, re.ASCII)]
            library[bare] = (emoji, sorted(names, key=lambda name: name[0].isalpha()))
    return library
