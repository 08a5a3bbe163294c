"""Routes for single posts, and incoming webhooks."""

from aiohttp import web

from threadwise.testing.servers.mattermost import posting
from threadwise.testing.servers.mattermost.previews import with_preview
from threadwise.testing.servers.mattermost.records import Post, User
from threadwise.testing.servers.mattermost.wire import (
    Json,
    Refusal,
    bad_parameter,
    done,
    forbidden,
    modelled_query,
    path_id,
    read_object,
    respond,
    strings,
    typed,
)
from threadwise.testing.servers.mattermost.world import WORLD, World, enter

PENDING_SECONDS = 30
MAX_PENDING = 25_000

routes = web.RouteTableDef()


@routes.post("/posts")
async def create_post(request: web.Request) -> web.Response:
    world, user = enter(request)
    body = await read_object(request, "post")
    post = Post(
        user_id=user.id,
        channel_id=typed(body, "channel_id", ""),
        root_id=typed(body, "root_id", ""),
        message=typed(body, "message", ""),
        type=typed(body, "type", ""),
        props=typed(body, "props", {}),
    )
    file_ids, pending_id = strings(body, "file_ids"), typed(body, "pending_post_id", "")
    world.joined(user, post.channel_id)
    if world.lookup_fails(user, "channel"):
        raise Refusal(400, "api.context.invalid_param.app_error", "Unusable post.channel_id.")
    if post.type.startswith("system_"):
        raise bad_parameter("post.type")
    posting.check_length(world, post.message)
    if first := _made_before(world, user, pending_id):
        return respond(first, 201)
    shown = posting.create(world, post, file_ids, pending_id)
    if pending_id:
        world.pending[pending_id] = (post, world.now() + PENDING_SECONDS)
        world.pending.move_to_end(pending_id)
        if len(world.pending) > MAX_PENDING:
            world.pending.popitem(last=False)
    return respond(shown, 201)


def _made_before(world: World, user: User, pending_id: str) -> Json | None:
    first, until = world.pending.get(pending_id, (None, 0))
    if first is None or world.now() >= until:
        return None
    if first.delete_at:
        error_id = "api.post.deduplicate_create_post.failed_to_get"
        raise Refusal(500, error_id, "The post made under this pending_post_id is gone.")
    if not world.may_read(user, first.channel_id):
        return None
    # A bare row: it has neither the pending_post_id nor the files' metadata.
    shown = world.posts.show(first)
    del shown["metadata"]
    return shown


@routes.get("/posts/{post_id:[A-Za-z0-9]+}")
async def get_post(request: web.Request) -> web.Response:
    world, user = enter(request)
    modelled_query(request)
    post = world.post(path_id(request, "post_id"))
    world.readable(user, post.channel_id)
    return respond(with_preview(world, world.posts.show(post), user))


@routes.put("/posts/{post_id:[A-Za-z0-9]+}/patch")
async def patch_post(request: web.Request) -> web.Response:
    world, user = enter(request)
    post_id = path_id(request, "post_id")
    body = await read_object(request, "post")
    post = _own_post(world, user, post_id)
    message, props = typed(body, "message", post.message), typed(body, "props", post.props)
    posting.check_length(world, message)
    return respond(posting.edit(world, post, message=message, props=props))


@routes.delete("/posts/{post_id:[A-Za-z0-9]+}")
async def delete_post(request: web.Request) -> web.Response:
    world, user = enter(request)
    post = _own_post(world, user, path_id(request, "post_id"))
    posting.delete(world, post, user)
    return done()


def _own_post(world: World, user: User, post_id: str) -> Post:
    post = world.post(post_id)
    world.joined(user, post.channel_id)
    if post.user_id != user.id:
        raise forbidden()
    return post


async def incoming_webhook(request: web.Request) -> web.Response:
    """The post is the hook owner's. Overriding the name is allowed on this server."""
    world = request.app[WORLD]
    body = await read_object(request, "payload")
    text, name = typed(body, "text", ""), typed(body, "username", "")
    attachments: list[object] = typed(body, "attachments", [])
    owner, channel = world.webhooks.get(request.match_info["hook_id"], (None, None))
    if owner is None or channel is None or not (text or attachments):
        raise Refusal(400, "web.incoming_webhook.general.app_error", "No such hook, or no text.")
    props: Json = {"from_webhook": "true", "override_username": name or "webhook"}
    post = Post(user_id=owner.id, channel_id=channel.id, message=text, props=props)
    if attachments:
        post.type, post.props["attachments"] = "slack_attachment", attachments
    posting.create(world, post)
    return web.Response(text="ok")
