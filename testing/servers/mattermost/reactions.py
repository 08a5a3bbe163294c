"""Routes for reactions. One moves its post's `update_at`, but not the channel's `last_post_at`."""

import re

from aiohttp import web

from threadwise.testing.servers.mattermost.hub import event
from threadwise.testing.servers.mattermost.records import Post
from threadwise.testing.servers.mattermost.wire import (
    Json,
    Refusal,
    done,
    encode,
    forbidden,
    path_id,
    read_object,
    respond,
    typed,
)
from threadwise.testing.servers.mattermost.world import World, enter, path_user_id

_NAME = re.compile(r"[a-zA-Z0-9+_-]{1,64}")

routes = web.RouteTableDef()


@routes.post("/reactions")
async def add_reaction(request: web.Request) -> web.Response:
    world, user = enter(request)
    body = await read_object(request, "reaction")
    name = typed(body, "emoji_name", "")
    if not _NAME.fullmatch(name):
        raise Refusal(400, "api.reaction.save_reaction.invalid.app_error", "Unusable reaction.")
    post = world.posts.get(typed(body, "post_id", ""))
    if post is None or typed(body, "user_id", "") != user.id:
        raise forbidden()
    world.joined(user, post.channel_id)
    if world.emoji_names is not None and name not in world.emoji_names:
        raise Refusal(404, "app.emoji.get_by_name.no_result", "No such emoji.")
    at = world.millis()
    reaction = post.reactions.setdefault(
        (user.id, name),
        {"user_id": user.id, "post_id": post.id, "emoji_name": name, "create_at": at},
    )
    reaction |= {"update_at": at, "delete_at": 0, "channel_id": post.channel_id}
    _tell_channel(world, post, "reaction_added", reaction)
    return respond(reaction)


@routes.get("/posts/{post_id:[A-Za-z0-9]+}/reactions")
async def list_reactions(request: web.Request) -> web.Response:
    world, user = enter(request)
    post = world.post(path_id(request, "post_id"))
    world.readable(user, post.channel_id)
    return respond(list(post.reactions.values()) or None)


@routes.delete("/users/{user_id:[A-Za-z0-9]+}/posts/{post_id:[A-Za-z0-9]+}/reactions/{name}")
async def remove_reaction(request: web.Request) -> web.Response:
    world, user = enter(request)
    post, name = world.post(path_id(request, "post_id")), request.match_info["name"]
    world.joined(user, post.channel_id)
    if path_user_id(request, user) != user.id:
        raise forbidden()
    post.reactions.pop((user.id, name), None)
    # The event has what the request said, and not the stored row.
    removed = {"user_id": user.id, "post_id": post.id, "emoji_name": name, "create_at": 0}
    _tell_channel(world, post, "reaction_removed", removed | {"update_at": world.millis()})
    return done()


def _tell_channel(world: World, post: Post, name: str, reaction: Json) -> None:
    world.posts.touch(post, reaction["update_at"])
    unfinished = event(name, {"reaction": encode(reaction)}, channel_id=post.channel_id)
    world.hub.publish(world.channels[post.channel_id].members.values(), unfinished)
