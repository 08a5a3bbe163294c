"""The line that a mail client puts above an earlier mail: "On Monday, Ann wrote:"."""

import re
from collections.abc import Sequence

from attrs import frozen

_MAX_CHARACTERS = 350
_MAX_LINES = 6

_WROTE = (
    r"\b(?:wrote|writes|schrieb|schreibt|a écrit|escribió|escribiu|va escriure|ha escrit|escreveu"
    r"|ha scritto|scrive|schreef|geschreven|skrev|skrifaði|kirjoitti|kirjutas|rakstīja|rašė|pisze|píše"
    r"|nap[ií]sa[lł](?:[ao]|\(-?a\)|/a)?|napsal(?:a|\(a\))?|írta|a scris|yazdı|έγραψε|menulis|đã viết"
    r"|(?:на)?писа[лв]?(?:а|ла|\(л?а\))?|пишет|пише|כתב(?:ה|/ה)?|מאת|كتب|نوشت)(?!\w)"
    r"|写道|寫道|書きました|のメッセージ|のメール|작성|เขียนว่า|ने लिखा"
)
_VERB = re.compile(_WROTE, re.IGNORECASE)
_ENDS_IN_VERB = re.compile(rf"(?:{_WROTE})[ :：]{{0,3}}$", re.IGNORECASE)
ON = (
    r"(?:on|at|in a message dated|am|le|el|il|op|em|no dia|den|dne|dňa|dnia|w dniu|în|pe|la|pada"
    r"|vào|þann|στις|в|у|на|בתאריך|ב-?|في|در|เมื่อ)\b"
)
_STARTS_WITH_DAY = re.compile(rf"{ON} [\w.-]{{2,13}},", re.IGNORECASE)
_STARTS_WITH_DATE = re.compile(
    rf"(?:{ON}[^\d]{{0,32}}|[在于於] ?|\w{{1,4}}\.? |[\w-]{{2,13}}\.?, [^\d]{{0,12}}"
    r"|(?:\w\w? ){1,2}[\w-]{2,13}\.?, )?\d",
    re.IGNORECASE,
)
YEAR = re.compile(
    r"(?<!\d)(?:19|20|25)\d\d(?!\d)|\d(?:[./-]\d\d?[./-]\d|\. \d\d?\. \d|\d/\d\d?/)\d|[^\D0-9]{4}"
)
TIME = re.compile(r"\d(?:[:.h時时]| h )\d\d(?![\d./])")
ADDRESS = re.compile(r"[\w\"]@[\w-]")
BRACKETED_ADDRESS = re.compile(r"[<(\[] ?[^\s<>@]{1,80} ?@[\w. -]{1,100}[>)\]<]")
_ENDS_IN_ADDRESS = re.compile(r"@[\w. -]{1,100}(?:[>)\]]{1,2}[ \"]{0,2}[:：]?|:)$")
_STARTS_WITH_FIGURES = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}")
_GROUPWISE = re.compile(r"(?:>>> )?[^<>]{0,60}<[^<>@]+@[^<>]+> \d[\d/.:\- APM]+>>>")
_TWO_WORDS_AND_A_DAY = re.compile(r"\w{1,3} \w{1,6} \d")
_SECONDS = re.compile(r"\d:\d\d:\d\d")
_ENDS_A_SENTENCE = re.compile(r" [^\W\d]{5,30}\.$")
_NAME_PARTICLES = frozenset({"van", "von", "de", "der", "den", "da", "di", "la", "via", "you"})
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


@frozen
class Attribution:
    """`is_certain` if no person would write this, so that even unmarked text below is a quote."""

    start: int
    is_certain: bool


def attribution_ending_at(lines: Sequence[str], end: int) -> Attribution | None:
    """The "On Monday, Ann wrote:" whose last line is `lines[end]`; clients wrap long ones."""
    if not _may_end_an_attribution(plain(lines[end][-_MAX_CHARACTERS:])):
        return None
    if _GROUPWISE.fullmatch(lines[end][:_MAX_CHARACTERS].rstrip()):
        return Attribution(end, is_certain=True)
    return _unwrapped(lines, end)


def _unwrapped(lines: Sequence[str], end: int) -> Attribution | None:
    undated = None
    text = ""
    # The fewest lines that will do, so that a person's line just above is never taken along.
    for start in range(end, max(end - _MAX_LINES, -1), -1):
        if len(lines[start]) + len(text) > _MAX_CHARACTERS:
            break
        line = plain(lines[start])
        # A wrapped address can leave its ">" at the start of a line.
        if start < end and line.startswith(">") and not opens_an_address(lines, start - 1):
            break
        if not line:
            if text.count("<") == text.count(">") and not text.startswith("<"):
                break
            continue
        if start < end and not _may_be_wrapped(line, text, is_whole=undated is not None):
            break
        text = f"{line}{'' if opens_an_address(lines, start) else ' '}{text}".rstrip()
        if text.count("<") < text.count(">") or text.count("(") < text.count(")"):
            continue
        if (is_certain := _led_by_date(text)) is not None:
            return Attribution(start, is_certain)
        if not undated and (is_certain := _led_by_name(text)) is not None:
            if YEAR.search(text):
                return Attribution(start, is_certain)
            undated = Attribution(start, is_certain)
    return undated


def is_only_who_and_when(attribution: str) -> bool:
    """Whether it has an address or a date, and no words that would make a sentence of it."""
    words = re.split(r"\d", _VERB.sub("", attribution))[-1].split()
    is_sentence = sum(word.islower() and word.isalpha() for word in words) > 1
    return not is_sentence and bool(ADDRESS.search(attribution) or YEAR.search(attribution))


def opens_an_address(lines: Sequence[str], index: int) -> bool:
    ending = lines[index][-100:].rstrip() if index >= 0 else ""
    return "<" in ending and not {">", " "} & set(ending.rpartition("<")[2])


def _may_end_an_attribution(line: str) -> bool:
    if line.endswith((".", ",", "?", "!")):  # most lines, and far cheaper than the search
        return False
    return line.endswith((":", "：", ">")) or bool(_ENDS_IN_VERB.search(line[-20:]))


def _may_be_wrapped(line: str, below: str, *, is_whole: bool) -> bool:
    """Whether a client may have broken a line here. `is_whole` if `below` could stand alone."""
    if line.count("<") > line.count(">") and below.count("<") < below.count(">"):
        return True
    if line.endswith(("?", "!", ":")) or _ENDS_A_SENTENCE.search(line):
        return False
    return not is_whole or below.startswith("<") or len(line) + len(below.split()[0]) >= 50


def plain(line: str) -> str:
    if not line.isascii():
        line = _DIRECTION_MARKS.sub("", line).replace("\xa0", " ").replace("\u202f", " ")
    line = line.strip()
    return line.strip("- ") if line.startswith("--") or line.endswith("--") else line


def _led_by_date(text: str) -> bool | None:
    """Whether an attribution that starts with its date is certain; None if it is not one."""
    # With the seconds and an address, any two words may lead to the date.
    if not _STARTS_WITH_DATE.match(text) and not (
        _TWO_WORDS_AND_A_DAY.match(text)
        and _SECONDS.search(text)
        and BRACKETED_ADDRESS.search(text)
    ):
        return None
    has_year, has_time = bool(YEAR.search(text)), bool(TIME.search(text))
    if not (has_year or has_time):
        return None
    if verb := _VERB.search(text):
        rest = text[verb.end() :].strip(" :：")
        after_date = re.split(r"\d", text)[-1].split()
        if sum(word.islower() and word.isalpha() for word in after_date) > 4:
            return None  # a sentence
        if ADDRESS.search(text):
            # "On 3 May 2024 I wrote to bob@example.org about this:" is a person's.
            return not rest or (has_time and (len(rest.split()) <= 4 or _is_name(rest)))
        return (
            has_year and has_time and _is_name(rest or " ".join(text[: verb.start()].split()[-1:]))
        )
    if not text.endswith((":", "：")):
        # Gmail once wrote "2013/7/20 Ann <ann@example.org>", as a line of a person's list may be.
        is_bare = _STARTS_WITH_FIGURES.match(text) and _ENDS_IN_ADDRESS.search(text)
        return False if is_bare else None
    if _ENDS_IN_ADDRESS.search(text):
        who = re.split(r"\d\d", text)[-1].split()[:-1]
        is_sentence = text[-2] not in '>)]" ' and sum(word.islower() for word in who) > 1
        return None if is_sentence else has_year and has_time
    return _with_any_verb(text) if has_year and has_time else None


def _with_any_verb(text: str) -> bool | None:
    """In a language not listed, the shape has to do: when, who, an address, a few words."""
    if not (address := BRACKETED_ADDRESS.search(text)):
        return None
    if len(text[address.end() :].split()) > 4:
        return None
    who = re.split(r"\d", text[: address.start()])[-1].split()
    # Nobody types the seconds, so with them a word more is no sentence.
    return sum(word.islower() and word.isalpha() for word in who) <= bool(_SECONDS.search(text))


def _led_by_name(text: str) -> bool | None:
    """The same for "Ann <ann@example.org> wrote on Monday:" and plain "Ann wrote:"."""
    if text.startswith(("Quoting ", "Zitat von ", "Citando ", "Citeren ", "Excerpts from ")):
        return False if ADDRESS.search(text) or YEAR.search(text) else None
    if not (verb := _VERB.search(text)):
        address = BRACKETED_ADDRESS.search(text)
        is_named = address and _is_name(text[: address.start()]) and text.endswith((":", "："))
        return False if is_named and YEAR.search(text) and TIME.search(text) else None
    who, rest = text[: verb.start()], text[verb.end() :].strip(" :：")
    has_date = bool(YEAR.search(text) and TIME.search(text))
    if rest and not YEAR.search(rest) and not ADDRESS.search(rest):
        return None
    name = re.split(r"[<(\[]", who, maxsplit=1)[0].strip()
    if _is_name(name) or (not name and ADDRESS.search(who)):
        return has_date and bool(ADDRESS.search(text))
    # A name in lower case is told from a sentence by its length.
    if (day := _STARTS_WITH_DAY.match(name)) and len(name[day.end() :].split()) == 1:
        return False
    if name.startswith("Sent from ") and ADDRESS.search(who):  # Samsung breaks no line after it
        return False
    return False if ADDRESS.search(who) and len(name.split()) <= 4 and name[0].islower() else None


def _is_name(text: str) -> bool:
    words = text.split()
    return 0 < len(words) <= 7 and all(
        not word[0].islower() or word in _NAME_PARTICLES or "@" in word for word in words
    )
