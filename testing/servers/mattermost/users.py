"""Routes about accounts, and about the server itself."""

import re
from collections.abc import Iterable
from operator import attrgetter

from aiohttp import web

from threadwise.testing.servers.mattermost.hub import event
from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.wire import (
    VERSION,
    Refusal,
    bad_parameter,
    done,
    encode,
    forbidden,
    modelled_query,
    read_object,
    read_strings,
    respond,
    typed,
)
from threadwise.testing.servers.mattermost.world import WORLD, World, enter, path_user_id

routes = web.RouteTableDef()


def is_username(name: str) -> bool:
    reserved = name in ("all", "channel", "matterbot", "system")
    return not reserved and re.fullmatch(r"[a-z0-9._-]{1,64}", name) is not None


@routes.get("/config/client")
async def client_config(request: web.Request) -> web.Response:
    world = request.app[WORLD]
    if not request.query.get("format"):
        raise Refusal(501, "api.config.client.old_format.app_error", "Ask for format=old.")
    if request.query["format"] != "old":
        raise bad_parameter("format")
    config = {"Version": VERSION, "SiteName": "Mattermost stand-in"}
    # A bad token is not refused: it gets the short answer meant for the login page.
    if world.caller(request):
        config |= {"MaxPostSize": str(world.max_post_size), "MaxFileSize": str(world.max_file_size)}
    return respond(config)


@routes.post("/users/ids")
async def users_by_ids(request: web.Request) -> web.Response:
    world, _ = enter(request)
    return _profiles(map(world.users.get, await read_strings(request, "user_ids")))


@routes.post("/users/usernames")
async def users_by_usernames(request: web.Request) -> web.Response:
    world, _ = enter(request)
    return _profiles(map(world.usernames.get, await read_strings(request, "usernames")))


def _profiles(users: Iterable[User | None]) -> web.Response:
    found = sorted(filter(None, users), key=attrgetter("username"))
    return respond([user.to_json() for user in found])


@routes.get("/users/{user_id:[A-Za-z0-9]+}")
async def user_by_id(request: web.Request) -> web.Response:
    world, caller = enter(request)
    return respond(world.user(path_user_id(request, caller)).to_json())


@routes.put("/users/{user_id:[A-Za-z0-9]+}/patch")
async def rename(request: web.Request) -> web.Response:
    world, user = _oneself(request)
    name = typed(await read_object(request, "user"), "username", user.username)
    if not is_username(name) or world.usernames.get(name, user) is not user:
        raise bad_parameter("username")
    del world.usernames[user.username]
    user.username, world.usernames[name] = name, user
    world.hub.publish(world.users.values(), event("user_updated", {"user": user.to_json()}))
    return respond(user.to_json())


@routes.get("/users/{user_id:[A-Za-z0-9]+}/teams")
async def teams(request: web.Request) -> web.Response:
    world, _ = _oneself(request)
    team = {"id": world.team_id, "name": "team", "display_name": "Team", "type": "O"}
    return respond([team | {"delete_at": 0}])


@routes.get("/users/{user_id:[A-Za-z0-9]+}/channels")
async def channels(request: web.Request) -> web.Response:
    world, user = _oneself(request)
    modelled_query(request)
    joined = (channel for channel in world.channels.values() if user.id in channel.members)
    found = sorted(joined, key=attrgetter("id"))
    if world.lookup_fails(user, "channel list"):
        error = Refusal(500, "app.channel.get_channels.get.app_error", "The query failed.")
    elif not found:
        error = Refusal(404, "app.channel.get_channels.not_found.app_error", "No channels.")
    else:
        return respond([channel.to_json() for channel in found])
    # The real server has sent its 200 and a "[" by the time it meets the error.
    return web.Response(text=f"[{encode(error.to_json())}", content_type="application/json")


@routes.post("/users/{user_id:[A-Za-z0-9]+}/typing")
async def typing(request: web.Request) -> web.Response:
    world, user = _oneself(request)
    body = await read_object(request, "typing_request")
    channel = world.joined(user, typed(body, "channel_id", ""))
    data = {"parent_id": typed(body, "parent_id", ""), "user_id": user.id}
    typing = event("typing", data, channel_id=channel.id, omit_users={user.id: True})
    others = (member for member in channel.members.values() if member is not user)
    world.hub.publish(others, typing, expendable=True)
    return done()


def _oneself(request: web.Request) -> tuple[World, User]:
    world, caller = enter(request)
    if path_user_id(request, caller) != caller.id:
        raise forbidden()
    return world, caller
