"""Who a Matrix message mentions. https://spec.matrix.org/latest/client-server-api/#user-and-room-mentions"""

import re
from html import unescape
from urllib.parse import unquote

from threadwise.domain.inputs.wire import Json, list_at, text_at

_PILL = re.compile(
    r"""<a\s[^<>]{0,200}?href=["'](?:https://matrix\.to/\#/(?:@|%40)|matrix:u/)([^"'?<>]{1,765})"""
    r"[^<>]{0,1000}>([^<]{0,500})",
    re.IGNORECASE,
)
_USER_ID = re.compile(r"(?<![\w@/=])@[^\s:@]{1,255}:[\w-]+(?:\.[\w-]+)*(?::\d+)?")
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
    return {*_pills(content), *_USER_ID.findall(prose)}


def without_leading_mention(content: Json, text: str, user_id: str, display_name: str) -> str:
    """The text after a leading mention of the user, which clients write as an id or a name."""
    localpart = user_id.partition(":")[0]
    names = {user_id, localpart, localpart[1:], display_name, _pills(content).get(user_id, "")}
    for name in sorted(filter(None, names), key=len, reverse=True):
        if lead := re.match(rf"\s*@?{re.escape(name)}(?:[:,]?(?:[ \t]*\n|[ \t]+|$))", text, re.I):
            return text[lead.end() :]
    return text


def _pills(content: Json) -> dict[str, str]:
    """Each linked user id with its label, outside the quoted reply."""
    html = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    return {"@" + unquote(target): unescape(label) for target, label in _PILL.findall(html)}
