"""A link to a post or a thread, as an operator pastes it."""

import re

_LINK = re.compile(r"/(?:pl|threads)/([a-z0-9]{26})\b")


def post_ids(pasted: str) -> list[str]:
    return _LINK.findall(pasted)[:1]
