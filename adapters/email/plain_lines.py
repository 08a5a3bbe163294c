"""Undoing what a client did to a text's lines, so that an earlier mail starts on one of its own."""

import re

from threadwise.adapters.email.signatures import without_signature
from threadwise.domain.conversation.attributions import ON, TIME, YEAR, attribution_ending_at
from threadwise.domain.conversation.header_blocks import LABEL, TITLE, header_block_end

_MAX_ATTRIBUTION_CHARACTERS = 250
_MAX_HEADER_CHARACTERS = 2_000
_MAX_STARTS = 4

_SIGNED = re.compile(r"\s*+-----BEGIN PGP SIGNED MESSAGE-----[ \t]*+\n(?>\w++: .*+\n)*+[ \t]*+\n")
_PGP_SIGNATURE = re.compile(
    r"^-----BEGIN PGP SIGNATURE-----\s*+(?>\w++: .*+\n)*+[\sA-Za-z0-9+/=]*+"
    r"-----END PGP SIGNATURE-----",
    re.MULTILINE,
)
_ESCAPED_DASH = re.compile(r"^- ", re.MULTILINE)
_TITLE_WITH_HEADERS = re.compile(rf"(?<!-)(?=----)({TITLE}) ?(?={LABEL}[:：])")
_NEXT_LABEL = re.compile(r" (?=[^\s\d:：<(]{1,20} ?[:：] )")
_ATTRIBUTION_END = re.compile(r"@[\w.-]{1,100}+[^@:：]{0,40}+[:：](?=\s\s|\s?$)")
_ATTRIBUTION_START = re.compile(
    rf"(?<=\s\s\s)(?=\w)|(?<=--)(?=\w)|(?<=[\s.!?])(?=[A-Z])(?=(?i:{ON}) )"
)
_WORD_JOINT = re.compile(r"(?<=[^\sA-Z])(?=[A-ZÀ-ÞА-Я])")


def in_plain_lines(text: str, topic: str) -> str:
    """`topic` is the mail's subject, in lower case and without its "Re:"."""
    lines = _without_armor(text).split("\n")
    if "----" in text:
        lines = _with_device_line_apart(lines)
    for index, line in enumerate(lines):
        if ("@" in line or "----" in line) and not line.startswith(">"):
            lines[index] = _samsung(line, topic) or _headers(line) or _yahoo(line) or line
    return "\n".join(lines)


def _without_armor(text: str) -> str:
    """The text of a mail that is signed in line: RFC 9580, section 7."""
    if not (opening := _SIGNED.match(text)):
        return text
    if not (signature := _PGP_SIGNATURE.search(text, opening.end())):
        return text
    signed = text[opening.end() : signature.start()]
    return _ESCAPED_DASH.sub("", signed) + text[signature.end() :]


def _with_device_line_apart(lines: list[str]) -> list[str]:
    """Samsung joins all that is above its quote, as in "Yes.Sent from my Galaxy"."""
    for index, line in enumerate(lines[1:]):
        if line.startswith("----") and _TITLE_WITH_HEADERS.match(line):
            above = lines[index]
            for joint in reversed([*_WORD_JOINT.finditer(above, max(len(above) - 100, 0))]):
                if not without_signature([device := above[joint.start() :]]):
                    return [*lines[:index], above[: joint.start()], device, *lines[index + 1 :]]
            break
    return lines


def _samsung(line: str, topic: str) -> str | None:
    """Its title, headers and earlier mail are one line: "---- Original ----From: Ann Date: …"."""
    if "----" not in line or not (title := _TITLE_WITH_HEADERS.search(line)):
        return None
    *headers, rest = _NEXT_LABEL.split(line[title.end() :], maxsplit=3)
    if not headers:  # as Windows Live Mail does, only the first is joined
        return "\n".join([line[: title.start()], title[1], rest])
    if len(headers) < 3 or not (YEAR.search(headers[1]) and TIME.search(headers[1])):
        return None
    # Only the subject's own words tell where it ends. Failing that, it is read as text.
    subject = topic and re.search(re.escape(topic), rest[:_MAX_HEADER_CHARACTERS], re.IGNORECASE)
    end = subject.end() if subject and rest[: subject.start()].rstrip().endswith(":") else 0
    return "\n".join(
        [line[: title.start()], title[1], *headers, rest[:end], "", rest[end:].strip()]
    )


def _headers(line: str) -> str | None:
    """Headers whose line breaks were lost with their markup: "From: Ann Date: … To: …"."""
    if "@" not in line or len(line) > _MAX_ATTRIBUTION_CHARACTERS:
        return None
    rows = _NEXT_LABEL.split(line)
    return "\n".join(rows) if len(rows) > 1 and header_block_end(rows, 0) else None


def _yahoo(line: str) -> str | None:
    """Its attribution follows the last word: "Ann    On Monday, Bo <bo@example.org> wrote:"."""
    if "@" not in line or not (ending := _ATTRIBUTION_END.search(line)):
        return None
    end = ending.end()
    joints = _ATTRIBUTION_START.finditer(line, max(end - _MAX_ATTRIBUTION_CHARACTERS, 0), end)
    starts = [0, *(joint.start() for joint in joints)]
    if starts == [0] and end == len(line):  # it has the line to itself already
        return None
    for start in reversed(starts[-_MAX_STARTS:]):
        found = attribution_ending_at([line[start:end]], 0)
        if found and found.is_certain:
            if (above := line[:start].rstrip()).lstrip() == "|":  # the mark of a quote
                return None
            own = above.rstrip("-") if above.endswith("--") else above
            parts = (own, above[len(own) :] + line[len(above) : end], line[end:])
            return "\n".join(part for part in parts if part.strip())
    return None
