"""JSON from a chat server, in which anyone may have written a value that `json` refuses.

One such message would make its whole response unreadable at every try, and stop the account.
"""

import json
import re
from typing import Any

MAX_DEPTH = 64
MAX_DIGITS = 100

# It matches wherever it starts, at the end of the text if need be, so nothing is read twice.
_UP_TO_A_BRACKET = re.compile(
    r'(?>[^"\[\]{}]++|"(?>[^"\\]++|\\.?)*+"?)*+(?:([\[{])|([\]}])|\Z)', re.DOTALL
)


def loads(text: str) -> Any:
    """Like `json.loads`, but what is nested too deeply, or too long a number, is None."""
    return _decoder.decode(_shallow(text))


def _shallow(text: str) -> str:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return text
    kept: list[str] = []
    depth = start = 0
    for found in _UP_TO_A_BRACKET.finditer(text):
        if found[1]:
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept += text[start : found.start(1)], "null"
        elif found[2]:
            if depth == MAX_DEPTH + 1:
                start = found.end()
            depth -= 1
    if depth > MAX_DEPTH:
        raise ValueError("the JSON ends inside a deeply nested value")
    return "".join([*kept, text[start:]])


_decoder = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) <= MAX_DIGITS else None
)
