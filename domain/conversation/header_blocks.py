"""The From, Sent, To and Subject lines that a mail client puts above an earlier mail."""

import re
from collections.abc import Sequence

from threadwise.domain.conversation.attributions import (
    ADDRESS,
    BRACKETED_ADDRESS,
    TIME,
    YEAR,
    plain,
)

_MAX_CHARACTERS = 350
_MAX_LINES = 16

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
    "copy": "cc",
    "subject": "subject|betreff|thema|objet|sujet|asunto|assunto|oggetto|onderwerp|ämne|emne|aihe|temat"
    "|předmět|predmet|tárgy|subiect|konu|subjek|тема|θέμα|נושא|الموضوع|主题|主旨|件名|제목",
}
_FIELDS = {label: field for field, labels in _LABELS.items() for label in labels.split("|")}
# Not \w, which lacks the vowel signs of Thai and of India's scripts.
LABEL = r"[^\s\d!-@\[-`{-~：][^\d!-,./:-@\[-`{-~：，。]{0,24}?"
_LABELLED = re.compile(rf"[\s*]{{0,12}}({LABEL})[\s*]{{0,3}}[:：]")
_TABLE_ROW = re.compile(rf"^\|? ?({LABEL}) ?\|")
_ANSWERED_SUBJECT = re.compile(r"[^:：]{1,30}[:：]\W{1,3}(?:re|aw|sv|fwd?) ?:", re.IGNORECASE)
_BEFORE_TOPIC = re.compile(r"(?:[^\s:：]{1,20}+[\s:：|]++)?(?:\w{1,4} ?[:：] ?)*")
_AS_A_SERVER_DATES = re.compile(r"\d:\d\d:\d\d [+-]\d{4}")
_CAPTION = re.compile(r".{1,150}? ---\d[\d./-]{5,9} \d[\d:. APMapm]{3,12}---")
_LINKED_NAME = re.compile(r"[^@<>:]{1,80} <mailto:[^\s<>]{3,254}>")
_NOTES_SENDER = re.compile(
    r"(?:[^@<>:]{1,80} <)?[^\s@<>]{1,80}@[\w.-]{1,100}>?|[^@/:]{1,60}/[^@]{1,80}@\w{1,40}"
)
TITLE = r"[-_=]{2,40}+ ?[^\s_=-][^_=\n]{0,40}?[-_=]{2,40}+"
_TITLE = re.compile(rf"\W{{0,2}}{TITLE}\W{{0,2}}")


def is_title(line: str) -> bool:
    """True of "---- Original ----", whatever its words."""
    return "--" in line[:50] and bool(_TITLE.fullmatch(line.strip()))


def header_block_end(lines: Sequence[str], start: int, topic: str = "") -> int | None:
    """Where the headers that begin at `start` end, if they are such.

    `topic` is the subject of the mail that quotes them, in lower case and without its "Re:".
    """
    if end := _postbox_end(lines, start) or _notes_end(lines, start):
        return end
    # Notes puts a caption, which may be wrapped, and a blank line above the headers.
    if "---" in lines[start] and _CAPTION.match(lines[start]):
        blanks = (
            n for n in range(start + 1, min(start + 5, len(lines) - 1)) if not lines[n].strip()
        )
        below = (n + 1 for n in blanks if lines[n + 1].strip())
        return _labelled_end(lines, first, topic) if (first := next(below, 0)) else None
    return _labelled_end(lines, start, topic)


def _postbox_end(lines: Sequence[str], start: int) -> int | None:
    """A name that is a link, and below it only when. There are no labels."""
    is_named = "<mailto:" in lines[start] and _LINKED_NAME.fullmatch(lines[start].strip())
    return start + 2 if is_named and any(map(_is_only_when, lines[start + 1 : start + 2])) else None


def _notes_end(lines: Sequence[str], start: int) -> int | None:
    """Who and when, then To, cc and Subject, each label alone on its line."""
    if "@" not in lines[start] or not _NOTES_SENDER.fullmatch(lines[start].strip()):
        return None
    filled = [
        n for n in range(start + 1, min(start + 2 * _MAX_LINES, len(lines))) if lines[n].strip()
    ]
    if not any(_is_only_when(lines[n]) for n in filled[:2]):
        return None
    fields = [_FIELDS.get(lines[n][:30].strip().lower()) for n in filled[:-1]]
    if "to" not in fields[:5] or "subject" not in fields:
        return None
    return filled[fields.index("subject") + 1] + 1


def _is_only_when(line: str) -> bool:
    return (
        len(line) < 50 and len(line.split()) <= 8 and bool(YEAR.search(line) and TIME.search(line))
    )


def _labelled_end(lines: Sequence[str], start: int, topic: str) -> int | None:
    if not is_title(lines[start]):
        opening = lines[start][:60]
        if not ((":" in opening or "：" in opening) and _LABELLED.match(plain(opening))):
            return None
        return _end_of_rows(lines[start : start + _MAX_LINES], start, topic, is_titled=False)
    below = lines[start + 1 : start + _MAX_LINES]
    blank = next((n for n, line in enumerate(below[:3]) if line.strip()), 0)
    # NetEase sets the headers in a table.
    rows = [_TABLE_ROW.sub(r"\1:", line[:_MAX_CHARACTERS]) for line in below[blank:]]
    end = _end_of_rows(rows, start + 1 + blank, topic, is_titled=True)
    return end or _end_of_values(below, start + 1, topic)


def _end_of_values(lines: Sequence[str], offset: int, topic: str) -> int | None:
    """Under a title the values will do, however they are labelled: who, when and this subject."""
    if not topic or topic not in " ".join(line[:_MAX_CHARACTERS] for line in lines).casefold():
        return None
    who = when = what = False
    for end, raw in enumerate(lines, 1):
        line = plain(raw[:_MAX_CHARACTERS])
        if not who and BRACKETED_ADDRESS.search(line):
            who = True
        elif not when and _is_only_when(line):
            when = True
        elif _is_label_and(topic, line):
            what = True
        elif line.endswith((".", "?", "!")):
            break
        if who and when and what:
            return offset + end
    return None


def _is_label_and(topic: str, line: str) -> bool:
    if line[:1].islower() or not line.casefold().endswith(topic):
        return False
    return bool(_BEFORE_TOPIC.fullmatch(line.casefold().removesuffix(topic)))


def listed_headers_end(lines: Sequence[str], start: int) -> int | None:
    """The same by the labels alone, so that an "Amount: 5" right below is none of them."""
    fields = []
    for line in lines[start : start + _MAX_LINES]:
        if not (label := _LABELLED.match(line)):
            break
        fields.append(_FIELDS.get(label[1].lower().strip()))
    if len(fields) < 3 or not fields[0] or not {"from", "subject"} <= set(fields):
        return None
    return start + max(index for index, field in enumerate(fields, 1) if field)


def _end_of_rows(lines: Sequence[str], offset: int, topic: str, *, is_titled: bool) -> int | None:
    fields: dict[str, str] = {}
    rows: list[str] = []
    end = wrapped = 0
    for index, raw in enumerate(lines):
        line = plain(raw[:_MAX_CHARACTERS])
        if label := _LABELLED.match(line):
            field = _FIELDS.get(label[1].lower().strip(), "")
            # Of a block in another language, the second line has a date or an address.
            if len(rows) == 1 and "" in fields and not (YEAR.search(line) or "@" in line):
                return None
            if label.end() == len(line) and index + 1 < len(lines):  # Notes breaks the line here
                line += " " + lines[index + 1][:_MAX_CHARACTERS]
            fields.setdefault(field, line)
            rows.append(line)
            end = index + 1
        elif rows and "@" in line and ";" in lines[index - 1]:
            wrapped += 1  # a long list of recipients
        elif not rows or index - end >= 2 or (not line and len(rows) >= 3):
            break
    if not rows:
        return None
    is_block = _has_known_labels(fields, rows) or (
        len(rows) >= max(4 - is_titled, end - wrapped - 2) and _has_the_shape(rows, topic)
    )
    return offset + end if is_block else None


def _has_known_labels(fields: dict[str, str], rows: list[str]) -> bool:
    if not next(iter(fields)):
        return False
    has_address = any(ADDRESS.search(row) for row in rows)
    when = fields.get("sent") or fields.get("date", "")
    if "from" in fields and (YEAR.search(when) or TIME.search(when)):
        # From, To and Date alone might be a journey.
        return "subject" in fields or has_address or {"sent", "to"} <= fields.keys()
    if {"from", "subject"} <= fields.keys():
        is_whole = "to" in fields and ("sent" in fields or (has_address and bool(when)))
        return is_whole or bool(BRACKETED_ADDRESS.search(fields["from"]))
    return bool(_AS_A_SERVER_DATES.search(when) and ADDRESS.search(fields.get("to", "")))


def _has_the_shape(rows: list[str], topic: str) -> bool:
    """In a language not listed: who, when, to whom, and more. A filled-in form has less of it."""
    is_dated = [bool(YEAR.search(row) and TIME.search(row)) for row in rows[:4]]
    if is_dated[0]:
        return bool(BRACKETED_ADDRESS.search(rows[1]) and ADDRESS.search(rows[2]))
    if not any(is_dated):
        return False
    return bool(
        BRACKETED_ADDRESS.search(rows[0])
        or (ADDRESS.search(rows[0]) and ADDRESS.search(rows[2]))
        or any(_is_the_subject(row, topic) for row in rows[2:])
    )


def _is_the_subject(row: str, topic: str) -> bool:
    value = re.split("[:：]", row, maxsplit=1)[1].strip("* |").casefold()
    return bool(_ANSWERED_SUBJECT.match(row) or (topic and value == topic))
