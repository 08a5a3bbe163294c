"""Who a Matrix message mentions. https://spec.matrix.org/latest/client-server-api/#user-and-room-mentions"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from threadwise.domain.chat.markup import after_leading, prose_words
from threadwise.domain.inputs.text import unescaped
from threadwise.domain.inputs.wire import Json, list_at, text_at

_PILL = re.compile(
    r"""<a\s[^<>]{0,200}?href=["'](?:https://matrix\.to/\#/(?:@|%40)|matrix:u/)([^"'?<>]{1,765})"""
    r"[^<>]{0,1000}>([^<]{0,500})",
    re.IGNORECASE,
)
_USER_ID = re.compile(r"(?<![\w@/=])@[^\s:@]{1,255}:[\w-]+(?:\.[\w-]+)*(?::\d+)?")
_USER_LINK = re.compile(r"(?:https://matrix\.to/#/(?:@|%40)|matrix:u/)([^\"'?<>()]{1,765})")
# Element X writes a pill into the body as Markdown. A label may hold brackets: "Bot [ops]".
_MARKDOWN_PILL = re.compile(
    r"\[(?>(?:\\.|[^][\\\n]|\[[^][\n]{0,100}\]){0,300})\]"
    r"\(<?(?:https://matrix\.to/#/(?:@|%40)|matrix:u/)([^\s?<>()]{1,765})[^()\n]{0,1000}\)",
    re.IGNORECASE,
)
_LEGACY_QUOTE = re.compile(r"> (?:\* )?<@[^>\n]+>.*(?:\n>.*)*\n{0,2}")


def without_legacy_quote(body: str) -> str:
    """Drop the quote that older clients put before a reply. The writer's own quotes stay."""
    quote = _LEGACY_QUOTE.match(body)
    return body[quote.end() :] if quote else body


def mentioned(content: Json, text: str) -> set[str]:
    """The user ids that a message mentions. `text` is its body without the legacy quote."""
    if isinstance(content.get("m.mentions"), dict):
        return {
            user for user in list_at(content, "m.mentions", "user_ids") if isinstance(user, str)
        }
    prose = " ".join(word for word in text.split() if "://" not in word)
    linked = _MARKDOWN_PILL.finditer(" ".join(prose_words(text))) if "](" in text else ()
    return {*_pills(content), *map(_linked_user, linked), *_USER_ID.findall(prose)}


def named(markdown: str) -> set[str]:
    """The user ids that an answer spells out or links to, outside code."""
    if not any(sign in markdown for sign in ("@", "%40", "matrix:u/")):
        return set()
    ids: set[str] = set()
    for word in prose_words(markdown):
        if links := _USER_LINK.findall(word):
            word = " ".join(f"@{unquote(target)}" for target in links)
        if "://" not in word:
            ids.update(_USER_ID.findall(word.strip("_")))
    return ids


def labels(content: Json, user_ids: set[str], members: Mapping[str, str]) -> tuple[str, ...]:
    """What clients write in the body for those users: a pill's label, or the display name."""
    pills = _pills(content) if user_ids else {}
    names = {source.get(user, "") for user in user_ids for source in (pills, members)}
    links = _MARKDOWN_PILL.finditer(text_at(content, "body")) if user_ids else ()
    names |= {link[0] for link in links if _linked_user(link) in user_ids}
    return tuple(sorted(names - {""}))


def without_leading_mention(content: Json, text: str, user_id: str, display_name: str) -> str:
    """The text after a leading mention of the user, which clients write as an id, a name or a link."""
    localpart = user_id.partition(":")[0]
    names = {user_id, localpart[1:], display_name, _pills(content).get(user_id, "")}
    link = _MARKDOWN_PILL.match(text.lstrip().lstrip("*_@"))
    if link and _linked_user(link) == user_id:
        names.add(link[0])
    for name in sorted(filter(None, names), key=len, reverse=True):
        if (rest := after_leading(name, text)) is not None:
            return rest
    return text


def _linked_user(link: re.Match[str]) -> str:
    return "@" + unquote(link[1])


def _pills(content: Json) -> dict[str, str]:
    """Each linked user id with its label, outside the quoted reply."""
    html = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    return {"@" + unquote(target): unescaped(label) for target, label in _PILL.findall(html)}
