"""Parting the new text of a mail from the earlier mail that it drags along.

Only what trails is removed. A quote with an answer under it stays, and so does a forward.
"""

import re
from typing import Literal

from threadwise.adapters.email.list_footers import without_list_footers
from threadwise.adapters.email.marked_quotes import after_last_quote, split_at_trailing_quote
from threadwise.adapters.email.signatures import without_signature
from threadwise.adapters.email.unmarked_mail import unmarked_mail
from threadwise.domain.email.stock_phrases import REPLY_OR_FORWARD

Purpose = Literal["new", "reply", "forward", "attached"]

_PREFIX = re.compile(r"(?:\[[^\]]{1,40}\] ?){0,3}\[?([^\W\d]{1,11})(?:[\[(]\d{1,3}[\])])? ?[:：]")
# "VS" is left out: a forward in Danish and Norwegian, it is a reply in Finnish.
_FORWARD_PREFIXES = re.compile(
    "fwd?|wg|tr|rv|enc|i|vb|vl|pd|doorst|ilt|továbbítás|пересл|πρθ|转发|轉寄|転送|전달"
)
# Outlook marks no line of a quote, so answers typed into one show only by being announced.
_ANSWERS_BELOW = re.compile(
    r"\bin-?line\b|\bin (?:red|blue|green|bold|caps|rot|blau|rosso)\b|\ben (?:rouge|bleu|rojo|azul)\b"
    r"|\b(?:answer|comment|respon|repl|note|remark|antwort|kommentar|anmerkung|réponse|respuesta"
    r"|comentario|respost|rispost|antwoord|ответ)[^.\n]{0,30}"
    r"(?:below|unten|im text|ci-dessous|abajo|abaixo|sotto|hieronder|ниже)"
    r"|\bsee below\b|\bsiehe unten\b",
    re.IGNORECASE,
)
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)


def purpose_of(subject: str, *, is_threaded: bool) -> Purpose:
    prefix = _PREFIX.match(subject.lower())
    if (prefix and _FORWARD_PREFIXES.fullmatch(prefix[1])) or subject.endswith("(fwd)"):
        return "forward"
    return "reply" if is_threaded or REPLY_OR_FORWARD.match(subject.lower()) else "new"


def split_reply(text: str, purpose: Purpose, topic: str = "") -> tuple[str, str]:
    """The new text, and the trailing quote without its own ">" marks.

    `topic` is the mail's subject, in lower case and without its "Re:".
    """
    lines = text.split("\n")
    if purpose == "attached":
        return _text(lines), ""
    found = unmarked_mail(lines, topic, is_reply=purpose == "reply")
    start, is_forwarded = found or (len(lines), False)
    unmarked = lines[start:]
    if is_forwarded and not after_last_quote(lines[:start]):
        return _text([*without_signature(lines[:start]), "", *unmarked]), ""
    if is_forwarded or purpose == "forward":
        return _text(lines), ""
    if unmarked:
        above = _text(without_signature(lines[:start]))
        if not above or above.endswith(":") or _ANSWERS_BELOW.search(_QUOTED_LINE.sub("", above)):
            return _text(lines), ""
        lines = lines[:start]
    lines = without_list_footers(lines)
    new, marked = split_at_trailing_quote(lines, is_reply=purpose == "reply")
    quoted = [line[1:].removeprefix(" ") if line.startswith(">") else line for line in marked]
    return _text(new), _text([*quoted, *unmarked])


def _text(lines: list[str]) -> str:
    return "\n".join(map(str.rstrip, lines)).strip("\n")
