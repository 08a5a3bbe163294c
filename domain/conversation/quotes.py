"""What is new in the text that a mail quotes."""

import re
from collections.abc import Iterable

_NOT_A_LETTER = re.compile(r"[\W_]+")
_SIGNATURE = re.compile(r"^-- \n(?:.+\n?){0,8}", re.MULTILINE)
_FROM_LABEL = re.compile(
    r"\*?(?:from|von|de|da|van|fra|från|od|от|发件人|寄件者|差出人|보낸 사람) ?[:：]", re.IGNORECASE
)
_LABEL = re.compile(r"\*?[\w -]{1,14}[:：]")
_RULED = re.compile(r"[-_]{2,}+|[-_]{2}.*--")
_MAX_HEADER_LINES = 6
# Each line of a quote is searched for in these. What is older is passed on as if it were new.
MAX_KNOWN_CHARACTERS = 100_000


def unseen(quoted: str, known_texts: Iterable[str]) -> str:
    """The quote's paragraphs that say something not in `known_texts`, with their attributions."""
    known = _letters("".join(known_texts)[-MAX_KNOWN_CHARACTERS:])
    kept, framing = [], []
    for paragraph in re.split(r"\n\s*\n", _SIGNATURE.sub("\n", quoted)):
        said = _without_framing([line.strip() for line in paragraph.splitlines()])
        if not said:
            framing = [paragraph]
        elif any(_letters(line) not in known for line in said):
            kept += [*framing, paragraph]
            framing = []
    return "\n\n".join(kept).strip()


def _without_framing(lines: list[str]) -> list[str]:
    """Without "On Monday Ann wrote:", which may be wrapped, and without a block of quoted headers."""
    said = []
    headers_left = 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        headers_left = _MAX_HEADER_LINES if _FROM_LABEL.match(line) else headers_left - 1
        if not _LABEL.match(line):
            headers_left = 0
        is_wrapped = (
            following.endswith(":") and "@" in line + following and len(following.split()) <= 3
        )
        if not (
            headers_left > 0 or line.endswith((":", "：")) or is_wrapped or _RULED.fullmatch(line)
        ):
            said.append(line)
    return said


def _letters(text: str) -> str:
    """Clients rewrap a quote, and quote the rendering of Markdown rather than its source."""
    return _NOT_A_LETTER.sub("", text).casefold()
