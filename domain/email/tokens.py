"""The lexical level of structured headers. https://www.rfc-editor.org/rfc/rfc5322#section-3.2

Senders choose what is inside comments and quotes, so nothing there is ever taken for structure.
"""

import re
from collections.abc import Iterator

MAX_HEADER_CHARACTERS = 100_000

_WORD = r'(?>[^\s"()<>,;:]++|"(?>[^"\\]|\\.)*+"?)++'
_SIMPLE_COMMENT = r"\([^()\\]*+\)"
_TOKEN = re.compile(rf"{_WORD}|<[^<>]*+>|{_SIMPLE_COMMENT}|\S", re.DOTALL)
_IN_COMMENT = re.compile(r"\\.|[()]", re.DOTALL)


def tokens(header: str) -> list[str]:
    """Words (with any quotes in them), <angle groups>, (comments) and single separators."""
    header = header[:MAX_HEADER_CHARACTERS]
    found = _TOKEN.findall(header)
    return list(_one_by_one(header)) if "(" in found else found


def _one_by_one(header: str) -> Iterator[str]:
    """For comments that are nested, escaped or left open, which no pattern can match."""
    position = 0
    while token := _TOKEN.search(header, position):
        position = _end_of_comment(header, token.start()) if token[0] == "(" else token.end()
        yield header[token.start() : position]


def unquoted(word: str) -> str:
    return re.sub(r'\\(.)|"', r"\1", word) if '"' in word else word


def _end_of_comment(header: str, start: int) -> int:
    depth = 0
    for mark in _IN_COMMENT.finditer(header, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return len(header)
