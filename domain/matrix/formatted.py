"""What a message's HTML holds and its plain body lacks. Nothing makes a sender keep them alike."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from threadwise.domain.inputs.text import one_line, unescaped

_TAG = re.compile(r"""(</?[a-zA-Z](?>="[^"<]*+"|='[^'<]*+'|[^<>])*+>)""")
_ATTRIBUTE = re.compile(r"""\s([\w-]{1,30}) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_PILL = re.compile(
    r"https?://[^#]*#/(?:user/|room/)?(?:@[^/?:]+:[^/?]+|(?P<room>[#!][^/?]+))(?:\?.*)?$"
    r"|matrix:u/"
)
_SCHEME = re.compile(r"^(?:https?://|mailto:|tel:)")
_AROUND_ADDRESS = re.compile(r"""[\s<>()\[\]"'`]""")
_WORD = re.compile(r"[^\W_]+")


def only_in_html(html: str, body: str) -> list[str]:
    """Lines to add to the body: words such as a spoiler's, and the addresses of links."""
    plain = unquote(unescaped(body)).casefold()
    known = set(_WORD.findall(plain))
    words: list[str] = []
    labels: dict[str, str] = {}
    address, is_pill = "", False
    for name, attributes, text in _elements(html):
        if name in ("a", "/a"):
            address = attributes.get("href", "")
            is_pill = _is_known_pill(unquote(address).casefold(), plain)
        if is_pill:
            continue
        if address:
            labels[address] = labels.get(address, "") + text
        if any(word not in plain for word in {*_WORD.findall(unquote(text).casefold())} - known):
            words.append(text.strip())
    written = {_bare(word) for word in (*plain.split(), *_AROUND_ADDRESS.split(plain))}
    links = [
        f"(link: {' '.join(filter(None, [one_line(label), f'<{address}>']))})"
        for address, label in labels.items()
        if _bare(unquote(address).casefold()) not in written
    ]
    return [*words, *links]


def _is_known_pill(address: str, plain: str) -> bool:
    """The body has a user's name for their pill, but need not have a room's alias or id."""
    pill = _PILL.match(address)
    return pill is not None and (pill["room"] or "") in plain


def _bare(address: str) -> str:
    """Without what a client adds to an address when it links it, or a sentence when it ends."""
    return _SCHEME.sub("", address).rstrip("/.,;:!?*_")


def inline_pictures(html: str) -> dict[str, str]:
    """The name of each by its address. A custom emoji is no picture: the body names it."""
    return {
        attributes["src"]: attributes.get("alt") or "picture"
        for name, attributes, _ in _elements(html)
        if name == "img"
        and attributes.get("src", "").startswith("mxc://")
        and "data-mx-emoticon" not in attributes
    }


def _elements(html: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each tag's name and attributes, and the text after it, outside the quoted reply."""
    pieces = ["<p>", *_TAG.split(html.rpartition("</mx-reply>")[2])]
    for tag, text in zip(pieces[::2], pieces[1::2], strict=True):
        name, *rest = tag[1:-1].lower().split()
        valued = {key.lower(): unescaped("".join(value)) for key, *value in _ATTRIBUTE.findall(tag)}
        yield name, dict.fromkeys(rest, "") | valued, unescaped(text)
