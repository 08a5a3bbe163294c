"""Parting the new text of a mail from the earlier mail that it drags along.

Only what trails is removed. A quote with an answer under it stays, and so does a forward.
"""

import re
from typing import Literal

from threadwise.adapters.email.list_footers import without_list_footers
from threadwise.adapters.email.signatures import is_rule, without_signature
from threadwise.domain.conversation.attributions import (
    Attribution,
    attribution_ending_at,
    is_only_who_and_when,
)
from threadwise.domain.conversation.header_blocks import header_block_end
from threadwise.domain.conversation.passages import without_marks
from threadwise.domain.email.stock_phrases import REPLY_OR_FORWARD

Purpose = Literal["new", "reply", "forward", "attached"]

_MAX_LINES_ABOVE_QUOTE = 100
_NARROWEST_WRAP = 70
_WIDEST_WRAP = 80

_PREFIX = re.compile(r"(?:\[[^\]]{1,40}\] ?){0,3}\[?([^\W\d]{1,11})(?:[\[(]\d{1,3}[\])])? ?[:：]")
# "VS" is left out: a forward in Danish and Norwegian, it is a reply in Finnish.
_FORWARD_PREFIXES = re.compile(
    "fwd?|wg|tr|rv|enc|i|vb|vl|pd|doorst|ilt|továbbítás|пересл|πρθ|转发|轉寄|転送|전달"
)
_FORWARD_LINE = re.compile(
    r"(?:begin |anfang der |début du |inicio del |início da |inizio )?"
    r"(?:forwarded (?:message|mail|by)|weitergeleitete[rn]? (?:nachricht|e-mail)"
    r"|message (?:transféré|réexpédié)|mensaje reenviado|mensagem (?:re)?encaminhada"
    r"|messaggio inoltrato|doorgestuurd bericht|vidarebefordrat (?:meddelande|brev|mejl)"
    r"|(?:start på )?videresendt (?:meddelelse|melding|besked)"
    r"|(?:edelleen)?(?:välitetty|lähetetty) viesti"
    r"|wiadomość przekazana|przekazana wiadomość|treść przekazanej wiadomości|přeposlaná zpráva"
    r"|továbbított üzenet|(?:пересылаемое|перенаправленное|пересланное) сообщение"
    r"|начало переадресованного сообщения|переслане повідомлення|转发的?邮件|下面是被转发的邮件"
    r"|轉寄的?郵件|転送(?:された)?メッセージ|전달된 메시지)",
    re.IGNORECASE,
)
_ORIGINAL_LINE = re.compile(
    r"[^\w>]{0,3}?[-_=*~‐–—]{2,}+(?:\s|&nbsp;){0,9}[^\w\s]?"
    r"(?:original(?: |-)?(?:message|e?-?mail|nachricht|meddelande)|reply message"
    r"|ursprüngliche (?:nachricht|mail|mitteilung)|(?:message|e-mail|mail) (?:d['’]origine|original)"
    r"|mensa(?:je|gem) original|messaggio originale|oorspronkelijk bericht|origineel bericht"
    r"|ursprungligt meddelande|oprindelig (?:meddelelse|besked)|opprinnelig melding|alkuperäinen viesti"
    r"|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-mail)|eredeti üzenet|mesaj original"
    r"|or[ij]+inal mesaj|исходное сообщение|вихідне повідомлення"
    r"|原始邮件|原始郵件|邮件原件|元のメッセージ"
    r"|원본 (?:메시지|메일)):?[^\w\s]??(?:\s|&nbsp;){0,9}[-_=*~‐–—]{2,}+\W{0,3}"
    # BlackBerry's has no dashes, and a helpdesk's asks for the reply above it.
    r"|original message|##- .{1,80} -##",
    re.IGNORECASE,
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
# A bar that opens no table's row, an indented ">", or "Ann>".
_OTHER_MARK = re.compile(r"[ \t]{0,8}(?:\|(?!.*\S\s*+\|\s*+$)|>|[A-Z]\w{0,15}>(?= |$))")
_OPEN_LINK = re.compile(r"[(<]https?://[^\s)>]*+$")
_OUTER_MARK = re.compile(r"^> ?")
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
    found = _unmarked_mail(lines, topic, is_reply=purpose == "reply")
    start, is_forwarded = found or (len(lines), False)
    unmarked = lines[start:]
    if is_forwarded and not _after_last_quote(lines[:start]):
        return _text([*without_signature(lines[:start]), "", *unmarked]), ""
    if is_forwarded or purpose == "forward":
        return _text(lines), ""
    if unmarked:
        above = _text(without_signature(lines[:start]))
        if not above or above.endswith(":") or _ANSWERS_BELOW.search(_QUOTED_LINE.sub("", above)):
            return _text(lines), ""
        lines = lines[:start]
    lines = without_list_footers(lines)
    new, marked = _split_at_trailing_quote(_with_usual_marks(lines), purpose)
    if not marked:
        new, marked = _split_at_trailing_quote(lines, purpose)
    return _text(new), _text([*(_OUTER_MARK.sub("", line) for line in marked), *unmarked])


def _text(lines: list[str]) -> str:
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def _unmarked_mail(lines: list[str], topic: str, *, is_reply: bool) -> tuple[int, bool] | None:
    """Where an earlier mail without ">" marks begins, and whether it is forwarded."""
    in_code = False
    has_fences = sum(line.startswith("```") for line in lines) > 1
    in_quote = False
    for index, line in enumerate(lines):
        if not (bare := line.strip()):
            continue
        continues_quote = in_quote and line.startswith(">")
        in_quote = line.startswith(">")
        in_code ^= has_fences and line.startswith("```")
        if in_code or continues_quote:
            continue
        if _is_forward_line(bare):
            return index, True
        if end_of_headers := header_block_end(lines, index, topic if is_reply else ""):
            start, end = index, end_of_headers
        elif _ORIGINAL_LINE.fullmatch(bare):
            start, end = index, _header_end_below(lines, index)
        elif (attribution := attribution_ending_at(lines, index)) and (
            attribution.is_certain or (is_reply and _stands_apart(lines, attribution, index))
        ):
            start, end = attribution.start, index + 1
            if _has_its_quote_further_down(lines, end):
                in_quote = True
                continue
        else:
            continue
        if not _OTHER_MARK.match(_next_filled(lines, end).lstrip()):
            return start, False
    return None


def _stands_apart(lines: list[str], attribution: Attribution, last: int) -> bool:
    """Whether a short attribution is laid out as a client does it: in a reply, that is enough."""
    text = " ".join(lines[attribution.start : last + 1]).rstrip()
    is_closed = text.endswith((":", "：")) or not "".join(lines[last + 1 : last + 2]).strip()
    return (
        attribution.start > 0
        and not lines[attribution.start - 1].strip()
        and not text.startswith(">")
        and is_closed
        and bool(_next_filled(lines, last + 1))
        and is_only_who_and_when(text)
    )


def _has_its_quote_further_down(lines: list[str], start: int) -> bool:
    """Whether ">" lines follow with no other attribution: then what is between was typed."""
    for index in range(start, min(start + _MAX_LINES_ABOVE_QUOTE, len(lines))):
        if attribution_ending_at(lines, index):
            return False
        if lines[index].startswith(">"):
            return True
    return False


def _is_forward_line(line: str) -> bool:
    is_heading = "--" in line or line.endswith((":", "："))
    return is_heading and bool(_FORWARD_LINE.match(line[:200].lstrip(">-_= ")))


def _header_end_below(lines: list[str], index: int) -> int:
    return (index + 1 < len(lines) and header_block_end(lines, index + 1)) or index + 1


def _next_filled(lines: list[str], start: int) -> str:
    return next((lines[n] for n in range(start, len(lines)) if lines[n].strip()), "")


def _with_usual_marks(lines: list[str]) -> list[str]:
    """With ">" on each line of a last quote that has "|", an indent, or lines broken on the way."""
    end = next((n for n in range(len(lines), 0, -1) if _OTHER_MARK.match(lines[n - 1])), 0)
    marked = []
    for index in range(end - 1, -1, -1):
        line = lines[index]
        if mark := _OTHER_MARK.match(line):
            marked.append(">" + line[mark.end() :])
        elif not line.strip():
            marked.append(line)
        elif index and _is_rest_of(lines[index - 1], line) and lines[index + 1].startswith(">"):
            marked.append(f"> {line}")
        else:
            break
    start = end - len(marked)
    changed = [*lines[:start], *reversed(marked), *lines[end:]]
    # Only the client's introduction tells these from a person's own layout, or their only words.
    introduction = _introduction_start(changed, start) if marked else None
    return changed if _text(lines[: introduction or 0]) else lines


def _is_rest_of(quoted: str, line: str) -> bool:
    """Whether a server broke a quoted line here, and not a person to answer it."""
    if not quoted.startswith(">") or line[0].isupper():
        return False
    if _OPEN_LINK.search(quoted[-500:]):
        return True
    is_full = _NARROWEST_WRAP - len(line.split()[0]) <= len(quoted) <= _WIDEST_WRAP
    return is_full and not quoted.rstrip().endswith((".", "?", "!", ":", "。", "？"))


def _split_at_trailing_quote(lines: list[str], purpose: Purpose) -> tuple[list[str], list[str]]:
    end = _after_last_quote(lines)
    tail = without_signature(lines[end:], after_quote=end > 0)
    if tail or not end:
        return lines[:end] + tail, []
    start = end
    while start and (lines[start - 1].startswith(">") or not lines[start - 1].strip()):
        start -= 1
    introduction = _introduction_start(lines, start)
    if introduction is None:
        # With no attribution, it may be something that the person pasted to ask about.
        opening = [without_marks(line) for line in lines[start : start + 20] if line.strip()]
        is_attributed = header_block_end(opening, 0) or any(
            attribution_ending_at(opening, index) for index in range(min(len(opening), 3))
        )
        is_introduced = start > 0 and lines[start - 1].rstrip().endswith((":", "："))
        if not is_attributed and (purpose == "new" or is_introduced):
            return lines[:end], []
    else:
        start = introduction
    own = _after_last_quote(lines[:start])
    return lines[:own] + without_signature(lines[own:start]), lines[start:end]


def _after_last_quote(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].startswith(">")), 0)


def _introduction_start(lines: list[str], quote_start: int) -> int | None:
    """Where the client's lines above the quote at `quote_start` begin, if there are any."""
    if not quote_start:
        return None
    # A wrapped attribution can leave the ">" of its address at the start of a line.
    for end in (quote_start, quote_start - 1):
        if attribution := attribution_ending_at(lines, end):
            return attribution.start
    for start in range(max(quote_start - 10, 0), quote_start):
        if _ORIGINAL_LINE.fullmatch(lines[start].strip()):
            if _header_end_below(lines, start) == quote_start:
                return start
        elif header_block_end(lines, start) == quote_start:
            return start
    return quote_start - 1 if is_rule(lines[quote_start - 1]) else None
