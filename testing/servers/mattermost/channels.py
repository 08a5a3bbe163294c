"""Routes for channels and their members."""

import hashlib
import re

from aiohttp import web

from threadwise.testing.servers.mattermost.hub import event
from threadwise.testing.servers.mattermost.posting import system_post
from threadwise.testing.servers.mattermost.records import Channel, User
from threadwise.testing.servers.mattermost.wire import (
    Json,
    Refusal,
    bad_parameter,
    done,
    encode,
    forbidden,
    is_id,
    path_id,
    read_object,
    read_strings,
    respond,
    strings,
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
        header=typed(body, "header", ""),
        purpose=typed(body, "purpose", ""),
        creator_id=user.id,
        create_at=world.millis(),
    )
    _check_new(world, channel)
    _store(world, channel, [user])
    _post_joined(world, channel, user)
    data = {"channel_id": channel.id, "team_id": channel.team_id}
    world.hub.publish([user], event("channel_created", data, user_id=user.id))
    return respond(channel.to_json(), 201)


def _check_new(world: World, channel: Channel) -> None:
    if not channel.team_id or not channel.display_name:
        raise bad_parameter("team_id or display_name")
    if channel.type in ("D", "G"):
        raise Refusal(400, "api.channel.create_channel.direct_channel.app_error", "Wrong route.")
    if channel.team_id != world.team_id:
        raise forbidden()
    if len(channel.display_name) > 64:
        raise Refusal(400, "model.channel.is_valid.display_name.app_error", "Name too long.")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", channel.name):
        raise Refusal(400, "model.channel.is_valid.1_or_more.app_error", "Unusable name.")
    if channel.type not in ("O", "P"):
        raise Refusal(400, "model.channel.is_valid.type.app_error", "No such type of channel.")
    if channel.name in world.channel_names:
        raise Refusal(400, "store.sql_channel.save_channel.exists.app_error", "The name is taken.")


@routes.post("/channels/direct")
async def open_direct(request: web.Request) -> web.Response:
    world, user = enter(request)
    ids = await read_strings(request, "user_ids")
    if ids == [user.id]:
        ids *= 2
    if len(ids) != 2 or not all(map(is_id, ids)):
        raise bad_parameter("user_ids")
    if user.id not in ids:
        raise forbidden()
    if not all(user_id in world.users for user_id in ids):
        error_id = "api.channel.create_direct_channel.invalid_user.app_error"
        raise Refusal(400, error_id, "No such user.")
    name = "__".join(sorted(ids))
    if name not in world.channel_names:
        channel = Channel(type="D", name=name, creator_id=user.id, create_at=world.millis())
        _store(world, channel, [world.users[user_id] for user_id in ids])
        data = {"creator_id": user.id, "teammate_id": ids[ids[0] == user.id]}
        added = event("direct_added", data, channel_id=channel.id)
        world.hub.publish(channel.members.values(), added)
    return respond(world.channel_names[name].to_json(), 201)


@routes.post("/channels/group")
async def open_group(request: web.Request) -> web.Response:
    world, user = enter(request)
    ids = sorted({user.id, *await read_strings(request, "user_ids")})
    if not all(map(is_id, ids)):
        raise bad_parameter("user_id")
    if not 3 <= len(ids) <= 8:
        raise Refusal(400, "api.channel.create_group.bad_size.app_error", "It takes 3 to 8 users.")
    if not all(user_id in world.users for user_id in ids):
        raise Refusal(400, "api.channel.create_group.bad_user.app_error", "No such user.")
    name = hashlib.sha1("".join(ids).encode(), usedforsecurity=False).hexdigest()
    if name not in world.channel_names:
        members = [world.users[user_id] for user_id in ids]
        title = ", ".join(sorted(member.username for member in members))[:64]
        channel = Channel(type="G", name=name, display_name=title, create_at=world.millis())
        _store(world, channel, members)
        data = {"teammate_ids": encode(ids)}
        for member in members:
            added = event("group_added", data, channel_id=channel.id, user_id=member.id)
            world.hub.publish([member], added)
    return respond(world.channel_names[name].to_json(), 201)


@routes.get(_CHANNEL)
async def get_channel(request: web.Request) -> web.Response:
    world, user = enter(request)
    return respond(world.readable(user, path_id(request, "channel_id")).to_json())


@routes.delete(_CHANNEL)
async def archive(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel = world.channel(path_id(request, "channel_id"))
    if channel.type in ("D", "G"):
        raise Refusal(400, "api.channel.delete_channel.type.invalid", "A chat cannot be archived.")
    world.joined(user, channel.id)
    if channel.delete_at:
        raise Refusal(400, "api.channel.delete_channel.deleted.app_error", "Already archived.")
    text = f"{user.username} archived the channel."
    system_post(world, channel, user, "system_channel_deleted", text, username=user.username)
    channel.delete_at = world.millis()
    data = {"channel_id": channel.id, "delete_at": channel.delete_at}
    if channel.type == "O":
        told, deleted = world.users, event("channel_deleted", data, team_id=world.team_id)
    else:
        told, deleted = channel.members, event("channel_deleted", data, channel_id=channel.id)
    world.hub.publish(told.values(), deleted)
    return done()


@routes.post(_CHANNEL + "/members")
async def add_members(request: web.Request) -> web.Response:
    world, user = enter(request)
    channel_id = path_id(request, "channel_id")
    body = await read_object(request, "user_id")
    ids = strings(body, "user_ids") or [typed(body, "user_id", "")]
    if not all(map(is_id, ids)):
        raise bad_parameter("user_id")
    channel = world.channel(channel_id)
    if channel.type in ("D", "G"):
        raise Refusal(400, "api.channel.add_user_to_channel.type.app_error", "A chat is closed.")
    if channel.type == "P" or ids != [user.id]:
        world.joined(user, channel.id)
    for added in [world.user(user_id) for user_id in ids]:
        if added.id not in channel.members:
            _add(world, channel, added, by=user)
    members = [_member(channel, user_id) for user_id in ids]
    return respond(members[0] if "user_id" in body and len(ids) == 1 else members, 201)


def _add(world: World, channel: Channel, added: User, by: User) -> None:
    if channel.delete_at:
        raise Refusal(400, "api.channel.add_user_to_channel.deleted.app_error", "It is archived.")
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
    channel = world.channel(path_id(request, "channel_id"))
    gone = world.user(path_user_id(request, user))
    if channel.type in ("D", "G"):
        raise Refusal(400, "api.channel.remove_channel_member.type.app_error", "A chat is closed.")
    if gone is not user:
        world.joined(user, channel.id)
    _member(channel, gone.id)
    del channel.members[gone.id]
    data = {"user_id": gone.id, "remover_id": user.id}
    world.hub.publish(channel.members.values(), event("user_removed", data, channel_id=channel.id))
    data = {"channel_id": channel.id, "remover_id": user.id}
    world.hub.publish([gone], event("user_removed", data, user_id=gone.id))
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
    admin = user_id == channel.creator_id and channel.type != "D"
    return {
        "channel_id": channel.id,
        "user_id": user_id,
        "roles": "channel_user channel_admin" if admin else "channel_user",
        "scheme_guest": False,
        "scheme_user": True,
        "scheme_admin": admin,
    }
