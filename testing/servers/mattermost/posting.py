"""Writing posts: validation, the rows that change, and the events that follow."""

from collections.abc import Sequence
from operator import attrgetter

from attrs import evolve

from threadwise.testing.servers.mattermost.hub import event
from threadwise.testing.servers.mattermost.mentions import mentioned
from threadwise.testing.servers.mattermost.previews import with_preview
from threadwise.testing.servers.mattermost.records import Channel, Post, Upload, User
from threadwise.testing.servers.mattermost.wire import Json, Refusal, encode, new_id
from threadwise.testing.servers.mattermost.world import World

_MAX_FILE_IDS_JSON = 300


def check_length(world: World, message: str) -> None:
    if len(message) > world.max_post_size:
        raise Refusal(400, "model.post.is_valid.message_length.app_error", "The text is too long.")


def create(world: World, post: Post, file_ids: Sequence[str] = (), pending_id: str = "") -> Json:
    """Store and announce a post whose author is allowed to write it."""
    channel = world.channels[post.channel_id]
    root = _root(world, post)
    post.files = _attach(world, post, file_ids)
    if world.users[post.user_id].bot:
        post.props["from_bot"] = "true"
    post.create_at = post.update_at = world.millis()
    world.posts.insert(post)
    channel.last_post_at = max(channel.last_post_at, post.create_at)
    if root:
        world.posts.touch(root, post.create_at)
    shown = world.posts.show(post) | {"pending_post_id": pending_id}
    _announce(world, post, channel, shown)
    return shown


def system_post(
    world: World, channel: Channel, user: User, kind: str, text: str, **props: str
) -> None:
    post = Post(user_id=user.id, channel_id=channel.id, type=kind, message=text, props=dict(props))
    create(world, post)


def edit(world: World, post: Post, *, message: str, props: Json) -> Json:
    at = world.millis()
    world.posts.insert(evolve(post, id=new_id(), original_id=post.id, update_at=at, delete_at=at))
    if (post.message, post.props.get("attachments")) != (message, props.get("attachments")):
        post.edit_at = at
    post.message, post.props = message, props
    world.posts.touch(post, at)
    if post.root_id:
        world.posts.touch(world.posts.rows[post.root_id], at)
    channel = world.channels[post.channel_id]
    channel.last_post_at = max(channel.last_post_at, at)
    shown = world.posts.show(post)
    _tell_channel(world, channel, "post_edited", shown)
    return shown


def delete(world: World, post: Post, by: User) -> None:
    """A root takes its replies along, and they get no event. `last_post_at` stays as it is."""
    # The event has the row as it was read beforehand: with its text, and with delete_at 0.
    shown = world.posts.show(post)
    del shown["metadata"]
    at = world.millis()
    for doomed in (post, *world.posts.replies(post.id)):
        world.posts.delete(doomed, at)
        doomed.props = doomed.props | {"deleteBy": by.id}
        for file in doomed.files:
            file.deleted = True
    if post.root_id:
        world.posts.touch(world.posts.rows[post.root_id], at)
    _tell_channel(world, world.channels[post.channel_id], "post_deleted", shown)


def _root(world: World, post: Post) -> Post | None:
    if not post.root_id:
        return None
    is_unread = world.lookup_fails(world.users[post.user_id], "root")
    root = None if is_unread else world.posts.get(post.root_id)
    if root and root.channel_id != post.channel_id:
        error_id = "api.post.create_post.channel_root_id.app_error"
        raise Refusal(400, error_id, "The root is in another channel.")
    if root is None or root.root_id:
        raise Refusal(400, "api.post.create_post.root_id.app_error", "That is not a live root.")
    return root


def _attach(world: World, post: Post, file_ids: Sequence[str]) -> tuple[Upload, ...]:
    """A file that is unknown, someone else's or part of another post is left out without a word."""
    wanted = list(dict.fromkeys(file_ids))
    if wanted and len(encode(wanted)) > _MAX_FILE_IDS_JSON:
        raise Refusal(400, "model.post.is_valid.file_ids.app_error", "Too many files.")
    known = (world.uploads[file_id] for file_id in wanted if file_id in world.uploads)
    files = [f for f in known if f.user_id == post.user_id and not f.post_id]
    for file in files:
        file.post_id, file.channel_id = post.id, post.channel_id
    return tuple(sorted(files, key=attrgetter("create_at")))


def _tell_channel(world: World, channel: Channel, name: str, shown: Json) -> None:
    unfinished = event(name, {"post": encode(shown)}, channel_id=channel.id)
    world.hub.publish(channel.members.values(), unfinished)


def _announce(world: World, post: Post, channel: Channel, shown: Json) -> None:
    sender = _sender_name(world, post, channel)
    data = {
        "channel_display_name": sender if channel.type == "D" else channel.display_name,
        "channel_name": channel.name,
        "channel_type": channel.type,
        "post": encode(shown),
        "sender_name": sender,
        "set_online": "from_webhook" not in post.props,
        "team_id": channel.team_id,
    }
    if post.files:
        data["otherFile"] = "true"
    if any(file.mime_type.startswith("image/") for file in post.files):
        data["image"] = "true"
    notified = mentioned(post, channel)
    personal: dict[str, Json] = {user_id: {"mentions": encode([user_id])} for user_id in notified}
    for user in channel.members.values() if "/pl/" in post.message else ():
        personal.setdefault(user.id, {})["post"] = encode(with_preview(world, shown, user))
    others = (user for user in channel.members.values() if user.id not in personal)
    world.hub.publish(others, event("posted", data, channel_id=channel.id))
    for user_id, own in personal.items():
        world.hub.publish(
            [world.users[user_id]], event("posted", data | own, channel_id=channel.id)
        )


def _sender_name(world: World, post: Post, channel: Channel) -> str:
    if post.type.startswith("system_"):
        return "System"
    chosen = post.props.get("override_username")
    if isinstance(chosen, str) and post.props.get("from_webhook") == "true" and channel.type != "D":
        return chosen
    return f"@{world.users[post.user_id].username}"
