"""What is new in the text that a mail quotes."""

import re
from collections.abc import Iterable

_NOT_A_LETTER = re.compile(r"[\W_]+")
# An attribution ("On Monday Ann wrote:"), a line of one that names an address, or a quoted header.
_FRAMING = re.compile(r".*[:：]$|.*<[^<>@]{1,200}@|\*?[\w ]{2,12}[:：]\*?(?: |$)|-{2,}.*-{2,}$")
_SIGNATURE = re.compile(r"^-- ?\n(?:.+\n?){0,8}", re.MULTILINE)
_HEADER_BLOCK_LINES = 3


def unseen(quoted: str, known_texts: Iterable[str]) -> str:
    """The quote's paragraphs that say something not in `known_texts`, with their attributions."""
    known = "".join(map(_letters, known_texts))
    kept, framing = [], []
    for paragraph in re.split(r"\n\s*\n", _SIGNATURE.sub("\n", quoted)):
        lines = [line.strip() for line in paragraph.splitlines()]
        said = [line for line in lines if not _is_framing(line, lines)]
        if not said:
            framing = [paragraph]
        elif any(_letters(line) not in known for line in said):
            kept += [*framing, paragraph]
            framing = []
    return "\n\n".join(kept).strip()


def _is_framing(line: str, paragraph: list[str]) -> bool:
    # "Budget: 5,000" by itself is content; it is a header only in a block of them.
    is_attribution = line.endswith((":", "：")) or "@" in line
    return bool(_FRAMING.match(line[:300])) and (is_attribution or _is_header_block(paragraph))


def _is_header_block(paragraph: list[str]) -> bool:
    return len(paragraph) >= _HEADER_BLOCK_LINES and any("@" in line for line in paragraph[:5])


def _letters(text: str) -> str:
    """Clients rewrap a quote, and quote the rendering of Markdown rather than its source."""
    return _NOT_A_LETTER.sub("", text).casefold()
