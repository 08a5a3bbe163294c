"""The preview of a post whose permalink is a message's first link. Forwarding is no more than that."""

import re

from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.wire import Json
from threadwise.testing.servers.mattermost.world import World

# The real server also compares the host with its site URL, and skips code.
_BARE_LINK = re.compile(r"(?<!\]\()https?://\S+")
_PERMALINK = re.compile(r"/[0-9a-z_-]{1,64}/pl/([a-z0-9]{26})$")


def with_preview(world: World, shown: Json, reader: User) -> Json:
    """Only a reader who may read the other post gets it."""
    link = _BARE_LINK.search(shown["message"])
    named = _PERMALINK.search(link[0]) if link and "attachments" not in shown["props"] else None
    post = world.posts.get(named[1]) if named else None
    if post is None or not world.may_read(reader, post.channel_id):
        return shown
    channel = world.channels[post.channel_id]
    data = {
        "post_id": post.id,
        "post": world.posts.show(post),
        "channel_display_name": channel.display_name,
        "channel_type": channel.type,
        "channel_id": channel.id,
    }
    return shown | {
        "metadata": shown["metadata"] | {"embeds": [{"type": "permalink", "data": data}]},
        "props": shown["props"] | {"previewed_post": post.id},
    }
