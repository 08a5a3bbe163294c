"""The lines that a mail client puts above an earlier mail: "… wrote:", or a block of headers."""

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
_STARTS_WITH_DATE = re.compile(
    r"(?:(?:on|at|am|le|el|il|op|em|no dia|den|dne|dňa|dnia|w dniu|în|pe|la|pada|vào|þann|στις|в|у|на"
    r"|בתאריך|ב-?|في|در|เมื่อ)\b[^\d]{0,32}|[在于於] ?|\w{1,4}\.? |[\w-]{2,13}\.?, [^\d]{0,12})?\d",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(?:19|20|25)\d\d(?!\d)|\d[./-]\d\d?[./-]\d\d")
_TIME = re.compile(r"\d[:.h]\d\d(?![\d./])")
_ADDRESS = re.compile(r"[\w\"]@[\w-]")
_ENDS_IN_ADDRESS = re.compile(r"@[\w.-]{1,100} ?[>)\]]{1,2}[ \"]{0,2}[:：]$")
_ENDS_A_SENTENCE = re.compile(r" [^\W\d]{5,30}\.$")
_NAME_PARTICLES = frozenset({"van", "von", "de", "der", "den", "da", "di", "la", "via", "you"})
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")

_LABELS = {
    "from": "from|von|de|da|van|från|fra|frá|od|lähettäjä|feladó|de la|kimden|gönderen|dari|từ|от"
    "|от кого|від|από|מאת|من|จาก"
    "|发件人|寄件者|寄件人|差出人|送信者|보낸 사람|보낸사람|expéditeur|mittente",
    "sent": "sent|gesendet|envoyé|enviado|enviado el|enviada|enviada em|enviado em|inviato|verzonden"
    "|skickat|sendt|lähetetty|wysłano|wysłane|odesláno|odoslané|elküldve|trimis|gönderildi|dikirim"
    "|отправлено|надіслано|στάλθηκε|נשלח|تم الإرسال"
    "|发送时间|寄件日期|傳送時間|送信日時|보낸 날짜|보낸날짜",
    "date": "date|datum|data|fecha|dato|päiväys|päivämäärä|dátum|tarih|tanggal|дата|ημερομηνία"
    "|תאריך|التاريخ|日期|时间|日付|日時|날짜",
    "to": "to|an|à|a|para|aan|till|til|vastaanottaja|do|komu|címzett|către|kime|kepada|pour|кому"
    "|προς|אל|إلى|收件人|收件者|宛先|받는 사람|받는사람",
    "subject": "subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|ämne|emne|aihe|temat"
    "|předmět|predmet|tárgy|subiect|konu|subjek|тема|θέμα|נושא|الموضوع|主题|主旨|件名|제목",
}
_FIELDS = {label: field for field, labels in _LABELS.items() for label in labels.split("|")}
_LABELLED = re.compile(r"[\s*]{0,12}([^\W\d][\w -]{0,24}?)[\s*]{0,3}[:：]")


@frozen
class Attribution:
    """`is_certain` if no person would write this, so that even unmarked text below is a quote."""

    start: int
    is_certain: bool


def attribution_ending_at(lines: Sequence[str], end: int) -> Attribution | None:
    """The "On Monday, Ann wrote:" whose last line is `lines[end]`; clients wrap long ones."""
    if not _may_end_an_attribution(_plain(lines[end][-_MAX_CHARACTERS:])):
        return None
    undated = None
    text = ""
    # The fewest lines that will do, so that a person's line just above is never taken along.
    for start in range(end, max(end - _MAX_LINES, -1), -1):
        if len(lines[start]) + len(text) > _MAX_CHARACTERS:
            break
        line = _plain(lines[start])
        if start < end and line.startswith(">"):
            break
        if not line:
            if text.count("<") == text.count(">") and not text.startswith("<"):
                break
            continue
        if start < end and not _may_be_wrapped(line, text, is_whole=undated is not None):
            break
        text = f"{line} {text}".rstrip()
        if text.count("<") < text.count(">") or text.count("(") < text.count(")"):
            continue
        if (is_certain := _led_by_date(text)) is not None:
            return Attribution(start, is_certain)
        if not undated and (is_certain := _led_by_name(text)) is not None:
            if _YEAR.search(text):
                return Attribution(start, is_certain)
            undated = Attribution(start, is_certain)
    return undated


def header_block_end(lines: Sequence[str], start: int) -> int | None:
    """Where the From, Sent, To and Subject lines that begin at `start` end, if they are such."""
    opening = lines[start][:60]
    if not ((":" in opening or "：" in opening) and _LABELLED.match(_plain(opening))):
        return None
    fields: dict[str, str] = {}
    values: list[str] = []
    end = start
    for index in range(start, min(start + 16, len(lines))):
        line = _plain(lines[index][:_MAX_CHARACTERS])
        if label := _LABELLED.match(line):
            field = _FIELDS.get(label[1].lower().strip(), "")
            if index == start and not field and not _ADDRESS.search(line):
                return None
            fields.setdefault(field, line)
            values.append(line)
            end = index + 1
        elif index - end >= 2 or (not line and len(values) >= 3):
            break
    first = next(iter(fields))
    has_address = any(_ADDRESS.search(value) for value in values)
    has_date = bool(_YEAR.search(when := fields.get("sent") or fields.get("date", "")))
    if first and "from" in fields and (has_date or _TIME.search(when)):
        # From, To and Date alone might be a journey.
        enough = "subject" in fields or has_address or ("sent" in fields and "to" in fields)
        return end if enough else None
    if first and has_address and when and {"from", "to", "subject"} <= fields.keys():
        return end
    # In a language not listed, the shape has to do: who, when, to whom, and more.
    if first or not 4 <= len(values) == end - start:
        return None
    is_dated = _YEAR.search(values[1]) and _TIME.search(values[1])
    return end if is_dated and _ADDRESS.search(values[2]) else None


def _may_end_an_attribution(line: str) -> bool:
    if line.endswith((".", ",", "?", "!")):  # most lines, and far cheaper than the search
        return False
    return line.endswith((":", "：")) or bool(_ENDS_IN_VERB.search(line[-20:]))


def _may_be_wrapped(line: str, below: str, *, is_whole: bool) -> bool:
    """Whether a client may have broken a line here. `is_whole` if `below` could stand alone."""
    if line.endswith(("?", "!", ":")) or _ENDS_A_SENTENCE.search(line):
        return False
    return not is_whole or below.startswith("<") or len(line) + len(below.split()[0]) >= 50


def _plain(line: str) -> str:
    if not line.isascii():
        line = _DIRECTION_MARKS.sub("", line).replace("\xa0", " ").replace("\u202f", " ")
    line = line.strip()
    return line.strip("- ") if line.startswith("--") or line.endswith("--") else line


def _led_by_date(text: str) -> bool | None:
    """Whether an attribution that starts with its date is certain; None if it is not one."""
    if not _STARTS_WITH_DATE.match(text):
        return None
    has_year, has_time = bool(_YEAR.search(text)), bool(_TIME.search(text))
    if not (has_year or has_time):
        return None
    if verb := _VERB.search(text):
        rest = text[verb.end() :].strip(" :：")
        after_date = re.split(r"\d", text)[-1].split()
        if sum(word.islower() and word.isalpha() for word in after_date) > 4:
            return None  # a sentence
        if _ADDRESS.search(text):
            # "On 3 May 2024 I wrote to bob@example.org about this:" is a person's.
            return not rest or (has_time and (len(rest.split()) <= 4 or _is_name(rest)))
        return (
            has_year and has_time and _is_name(rest or " ".join(text[: verb.start()].split()[-1:]))
        )
    return has_year and has_time if _ENDS_IN_ADDRESS.search(text) else None


def _led_by_name(text: str) -> bool | None:
    """The same for "Ann <ann@example.org> wrote on Monday:" and plain "Ann wrote:"."""
    if text.startswith(("Quoting ", "Zitat von ", "Citando ", "Citeren ", "Excerpts from ")):
        return False if _ADDRESS.search(text) or _YEAR.search(text) else None
    if not (verb := _VERB.search(text)):
        return None
    who, rest = text[: verb.start()], text[verb.end() :].strip(" :：")
    has_date = bool(_YEAR.search(text) and _TIME.search(text))
    if rest and not _YEAR.search(rest) and not _ADDRESS.search(rest):
        return None
    name = re.split(r"[<(\[]", who, maxsplit=1)[0].strip()
    if _is_name(name) or (not name and _ADDRESS.search(who)):
        return has_date and bool(_ADDRESS.search(text))
    # A name in lower case is told from a sentence by its length.
    return False if _ADDRESS.search(who) and len(name.split()) <= 4 and name[0].islower() else None


def _is_name(text: str) -> bool:
    words = text.split()
    return 0 < len(words) <= 7 and all(
        not word[0].islower() or word in _NAME_PARTICLES or "@" in word for word in words
    )
