"""The text of the cards that integrations attach to a post.

https://developers.mattermost.com/integrate/reference/message-attachments/
"""

from threadwise.domain.inputs.text import encodable
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at


def spoken(post: Json) -> list[str]:
    """The parts in which a name is a mention."""
    return [*map(_prose, list_at(post, "props", "attachments"))]


def shown(post: Json) -> list[str]:
    """All that a client shows of each attachment, and the post's side card."""
    return [*map(_whole, list_at(post, "props", "attachments")), text_at(post, "props", "card")]


def _prose(attachment: object) -> str:
    lines = [text_at(attachment, key) for key in ("pretext", "title", "text")]
    for field in list_at(attachment, "fields"):
        value = dict_at(field).get("value")
        lines.append(encodable(f"{text_at(field, 'title')}: {'' if value is None else value}"))
    return "\n".join(filter(None, lines)) or text_at(attachment, "fallback")


def _whole(attachment: object) -> str:
    actions = list_at(attachment, "actions")
    choices = [
        name
        for action in actions
        for name in (
            text_at(action, "name"),
            *(text_at(option, "text") for option in list_at(action, "options")),
        )
    ]
    details = {
        "link": [text_at(attachment, "title_link")],
        "author": [text_at(attachment, key) for key in ("author_name", "author_link")],
        "picture": [text_at(attachment, key) for key in ("image_url", "thumb_url")],
        "choices": choices,
        "footer": [text_at(attachment, "footer")],
    }
    lines = [
        f"({name}: {', '.join(filter(None, values))})"
        for name, values in details.items()
        if any(values)
    ]
    return "\n".join(filter(None, [_prose(attachment), *lines]))
