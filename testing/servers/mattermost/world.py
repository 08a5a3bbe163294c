"""Everything one server knows, and who may see what under the default permissions."""

from collections import OrderedDict
from collections.abc import Callable

from aiohttp import web
from attrs import Factory, define

from threadwise.testing.servers.mattermost.hub import Hub
from threadwise.testing.servers.mattermost.records import Channel, Post, Upload, User
from threadwise.testing.servers.mattermost.table import PostTable
from threadwise.testing.servers.mattermost.wire import Refusal, forbidden, new_id, path_id


@define(eq=False, kw_only=True)
class World:
    now: Callable[[], float]
    max_post_size: int
    max_file_size: int
    hub: Hub
    team_id: str = Factory(new_id)
    users: dict[str, User] = Factory(dict)
    usernames: dict[str, User] = Factory(dict)
    tokens: dict[str, User] = Factory(dict)
    channels: dict[str, Channel] = Factory(dict)
    channel_names: dict[str, Channel] = Factory(dict)
    posts: PostTable = Factory(PostTable)
    uploads: dict[str, Upload] = Factory(dict)
    webhooks: dict[str, tuple[User, Channel]] = Factory(dict)
    # The post that each pending_post_id made, and when that will be forgotten.
    pending: OrderedDict[str, tuple[Post, float]] = Factory(OrderedDict)
    emoji_names: frozenset[str] | None = None
    """None takes any name for an emoji's."""
    failing_lookups: dict[str, int] = Factory(dict)
    """How many more of a bot's look-ups of each kind the database fails."""

    def lookup_fails(self, user: User, kind: str) -> bool:
        if not (user.bot and self.failing_lookups.get(kind)):
            return False
        self.failing_lookups[kind] -= 1
        return True

    def millis(self) -> int:
        return int(self.now() * 1000)

    def caller(self, request: web.Request) -> User | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return self.tokens.get(token) if scheme.lower() in ("bearer", "token") else None

    def user(self, user_id: str) -> User:
        if user_id not in self.users:
            raise Refusal(404, "app.user.missing_account.const", "No such user.")
        return self.users[user_id]

    def channel(self, channel_id: str) -> Channel:
        if channel_id not in self.channels:
            raise Refusal(404, "app.channel.get.existing.app_error", "No such channel.")
        return self.channels[channel_id]

    def post(self, post_id: str) -> Post:
        if (post := self.posts.get(post_id)) is None:
            raise Refusal(404, "app.post.get.app_error", "No such post.")
        return post

    def may_read(self, user: User, channel_id: str) -> bool:
        """Anyone in the team can read a public channel without joining it."""
        channel = self.channel(channel_id)
        return channel.type == "O" or user.id in channel.members

    def readable(self, user: User, channel_id: str) -> Channel:
        if self.lookup_fails(user, "permission") or not self.may_read(user, channel_id):
            raise forbidden()
        return self.channels[channel_id]

    def joined(self, user: User, channel_id: str) -> Channel:
        """Permission is checked first, so a channel that does not exist is a 403 too."""
        channel = self.channels.get(channel_id)
        if self.lookup_fails(user, "permission") or not (channel and user.id in channel.members):
            raise forbidden()
        return channel


WORLD = web.AppKey("world", World)


def enter(request: web.Request) -> tuple[World, User]:
    """The start of every route that needs a token."""
    world = request.app[WORLD]
    if (user := world.caller(request)) is None:
        raise Refusal(401, "api.context.session_expired.app_error", "No valid token.")
    return world, user


def path_user_id(request: web.Request, caller: User) -> str:
    return caller.id if request.match_info["user_id"] == "me" else path_id(request, "user_id")
