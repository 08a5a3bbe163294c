"""Routes for channels and their members."""

from aiohttp import web

from threadwise.testing.servers.mattermost.hub import event
from threadwise.testing.servers.mattermost.posting import system_post
from threadwise.testing.servers.mattermost.records import Channel, User
from threadwise.testing.servers.mattermost.wire import (
    Json,
    Refusal,
    bad_parameter,
    done,
    forbidden,
    path_id,
    read_object,
    read_strings,
    respond,
    typed,
)
from threadwise.testing.servers.mattermost.world import World, enter, path_user_id

routes = web.RouteTableDef()
_CHANNEL = "/channels/{channel_id:[A-Za-z0-9]+}"
_MEMBER = _CHANNEL + "/members/{user_id:[A-Za-z0-9]+}"


@routes.post("/channels")
async def create_channel(request: web.Request) -> web.Response:
    world, user = enter(request)
    body = await read_object(request, "channel")
    channel = Channel(
        type=typed(body, "type", ""),
        name=typed(body, "name", ""),
        display_name=typed(body, "display_name", "").strip(),
        team_id=typed(body, "team_id", ""),
        creator_id=user.id,
        create_at=world.millis(),
    )
    if channel.team_id != world.team_id or channel.type not in ("O", "P"):
        raise bad_parameter("team_id or type")
    if channel.name in world.channel_names:
        raise Refusal(400, "store.sql_channel.save_channel.exists.app_error", "The name is taken.")
    _store(world, channel, [user])
    _post_joined(world, channel, user)
    return respond(channel.to_json(), 201)


@routes.post("/channels/direct")
async def open_direct(request: web.Request) -> web.Response:
    world, user = enter(request)
    ids = await read_strings(request, "user_ids")
    if len(ids) != 2 or not all(user_id in world.users for user_id in ids):
        raise bad_parameter("user_ids")
    if user.id not in ids:
        raise forbidden()
    name = "__".join(sorted(ids))
    if name not in world.channel_names:
        channel = Channel(type="D", name=name, creator_id=user.id, create_at=world.millis())
        _store(world, channel, [world.users[user_id] for user_id in ids])
        data = {"creator_id": user.id, "teammate_id": ids[ids[0] == user.id]}
        added = event("direct_added", data, channel_id=channel.id)
        world.hub.publish(channel.members.values(), added)
    return respond(world.channel_names[name].to_json(), 201)


@routes.get(_CHANNEL)
async def get_channel(request: web.Request) -> web.Response:
    world, user = enter(request)
    return respond(world.readable(user, path_id(request, "channel_id")).to_json())


@routes.post(_CHANNEL + "/members")
async def add_member(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel = world.channel(path_id(request, "channel_id"))
    added = world.user(typed(await read_object(request, "user_id"), "user_id", ""))
    if channel.type == "D":
        raise Refusal(400, "api.channel.add_user_to_channel.type.app_error", "A chat is closed.")
    if channel.type == "P" or added is not user:
        world.joined(user, channel.id)
    if added.id not in channel.members:
        _add(world, channel, added, by=user)
    return respond(_member(channel, added.id), 201)


def _add(world: World, channel: Channel, added: User, by: User) -> None:
    data = {"user_id": added.id, "team_id": channel.team_id}
    to_others = event("user_added", data, channel_id=channel.id, omit_users={added.id: True})
    world.hub.publish(channel.members.values(), to_others)
    channel.members[added.id] = added
    world.hub.publish([added], event("user_added", data, channel_id=channel.id, user_id=added.id))
    if added is by:
        _post_joined(world, channel, added)
        return
    text = f"{added.username} added to the channel by {by.username}."
    props = {"userId": by.id, "username": by.username}
    props |= {"addedUserId": added.id, "addedUsername": added.username}
    system_post(world, channel, by, "system_add_to_channel", text, **props)


@routes.get(_MEMBER)
async def get_member(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel_id, user_id = path_id(request, "channel_id"), path_user_id(request, user)
    return respond(_member(world.joined(user, channel_id), user_id))


@routes.delete(_MEMBER)
async def remove_member(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel = world.joined(user, path_id(request, "channel_id"))
    gone = world.user(path_user_id(request, user))
    if channel.type == "D":
        raise Refusal(400, "api.channel.remove_channel_member.type.app_error", "A chat is closed.")
    _member(channel, gone.id)
    del channel.members[gone.id]
    if gone is user:
        text = f"@{gone.username} left the channel."
        system_post(world, channel, user, "system_leave_channel", text, username=gone.username)
    else:
        text = f"@{gone.username} removed from the channel."
        props = {"removedUserId": gone.id, "removedUsername": gone.username}
        system_post(world, channel, user, "system_remove_from_channel", text, **props)
    return done()


def _store(world: World, channel: Channel, members: list[User]) -> None:
    channel.members = {member.id: member for member in members}
    world.channels[channel.id] = world.channel_names[channel.name] = channel


def _post_joined(world: World, channel: Channel, user: User) -> None:
    text = f"{user.username} joined the channel."
    system_post(world, channel, user, "system_join_channel", text, username=user.username)


def _member(channel: Channel, user_id: str) -> Json:
    if user_id not in channel.members:
        raise Refusal(404, "app.channel.get_member.missing.app_error", "Not a member.")
    return {"channel_id": channel.id, "user_id": user_id, "roles": "channel_user"}
