"""Whom a new post notifies, given everyone's default settings."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from threadwise.testing.servers.mattermost.records import Channel, Post

_EVERYONE = frozenset({"@channel", "@all", "@here"})
_MAX_MEMBERS_NOTIFIED = 1000
_PUNCTUATION = ":.-_"
_WORD = re.compile(r"[\w:.@-]+")
# Parsing is the dearest part of a post, and matters only where markup can hide a word.
_MAY_HIDE = re.compile(r"[`\t\[\\&]|~~~| {4}")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("emphasis")


def mentioned(post: Post, channel: Channel) -> set[str]:
    """The ids of the members to notify."""
    members = channel.members
    if channel.type == "D":
        found = set(members)
    else:
        names = {name for text in _texts(post) if "@" in text for name in _names(text)}
        everyone = names & _EVERYONE and len(members) <= _MAX_MEMBERS_NOTIFIED
        if everyone and not post.type.startswith("system_"):
            found = set(members)
        else:
            found = {user.id for user in members.values() if f"@{user.username}" in names}
    if post.type == "system_add_to_channel":
        found.add(post.props["addedUserId"])
    if post.props.get("from_webhook") != "true":
        found.discard(post.user_id)
    return found


def _texts(post: Post) -> Iterator[str]:
    yield post.message
    for attachment in _objects(post.props.get("attachments")):
        values = [field.get("value") for field in _objects(attachment.get("fields"))]
        for text in (attachment.get("pretext"), attachment.get("text"), *values):
            if isinstance(text, str):
                yield text


def _objects(value: object) -> list[dict[str, object]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _prose(text: str) -> str:
    if not _MAY_HIDE.search(text):
        return text
    nodes = (node for block in _MARKDOWN.parse(text) for node in block.children or ())
    return " ".join(node.content for node in nodes if node.type == "text")


def _names(text: str) -> Iterator[str]:
    """Every "@name" that the words could stand for."""
    for word in _WORD.findall(_prose(text).lower()):
        if "@" not in word or word[0] == word[-1] == ":":  # the latter is an emoji
            continue
        word = word.lstrip(_PUNCTUATION)
        if not word.startswith("@"):
            yield from re.split(r"[.:-]", word)
            continue
        yield word
        while word[-1] in _PUNCTUATION:
            word = word[:-1]
            yield word
