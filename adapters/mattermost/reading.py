"""Reading posts over REST, and what their events need besides: channels and usernames."""

from collections.abc import Iterable, Sequence
from itertools import count

from attrs import evolve

from threadwise.adapters.mattermost.api import Api
from threadwise.adapters.mattermost.emoji_names import emoji_named
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.mattermost.catch_up import reacted_at
from threadwise.domain.mattermost.posts import PostEvent, Reaction, forwarded_in

PAGE_SIZE = 200
_SINCE_IS_CUT_AT = 1_000
_REMEMBERED = 10_000


async def posts_since(api: Api, channel_id: str, after_ms: int) -> list[Json]:
    """Every post made after that time, and, as far as the server tells, those changed since."""
    posts = _listed(await api.find("channels", channel_id, "posts", since=max(after_ms, 1)))
    if len(posts) >= _SINCE_IS_CUT_AT:
        # Newest first: a post that arrives meanwhile repeats one, and hides none.
        for number in count():
            page = _listed(
                await api.find("channels", channel_id, "posts", page=number, per_page=PAGE_SIZE)
            )
            posts |= page
            if (
                len(page) < PAGE_SIZE
                or min(post["create_at"] for post in page.values()) <= after_ms
            ):
                break
    return list(posts.values())


async def thread_posts(api: Api, root_id: str) -> list[Json]:
    """The root and the latest replies, oldest first."""
    posts = dict_at(
        await api.find("posts", root_id, "thread", direction="up", perPage=100), "posts"
    )
    return sorted(posts.values(), key=lambda post: (post["id"] != root_id, post["create_at"]))


async def posts_around(api: Api, post: Json) -> list[Json]:
    """The post between a page of its channel's on either side, oldest first."""
    path = ("channels", post["channel_id"], "posts")
    before = _listed(await api.find(*path, before=post["id"]))
    after = _listed(await api.find(*path, after=post["id"]))
    return [*reversed(before.values()), post, *reversed(after.values())]


def read_reaction(reaction: Json) -> Reaction:
    return Reaction(
        user_id=text_at(reaction, "user_id"),
        emoji=emoji_named(text_at(reaction, "emoji_name")),
        at_ms=reacted_at(reaction),
    )


def _actor(event: PostEvent) -> str:
    return event.reaction.user_id if event.reaction else text_at(event.post, "user_id")


def _forwarded_author(event: PostEvent) -> str:
    return text_at(forwarded_in(event.post), "user_id")


def _listed(post_list: object) -> dict[str, Json]:
    """`posts` also holds the roots and siblings of those that were asked for."""
    return {
        post_id: dict_at(post_list, "posts", post_id) for post_id in list_at(post_list, "order")
    }


class Directory:
    """A `posted` event names its channel and author, so live posts cost no look-up."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._channels: dict[str, tuple[str, str]] = {}
        self._usernames: dict[str, str] = {}
        self._is_bot: dict[str, bool] = {}
        self.bot_username = ""

    def learn_channels(self, channels: Iterable[object]) -> None:
        for channel in channels:
            self._channels[text_at(channel, "id")] = (
                text_at(channel, "type"),
                text_at(channel, "display_name"),
            )

    def learn_from_event(self, post: Json, data: Json) -> None:
        self._channels[post["channel_id"]] = (
            text_at(data, "channel_type"),
            text_at(data, "channel_display_name"),
        )
        # A webhook chooses its own sender_name.
        if text_at(data, "sender_name").startswith("@") and "from_webhook" not in dict_at(
            post, "props"
        ):
            self._usernames[post["user_id"]] = data["sender_name"][1:]

    async def is_direct(self, channel_id: str) -> bool:
        if channel_id not in self._channels:
            self.learn_channels([await self._api.find("channels", channel_id)])
        return self._channels.get(channel_id, ("", ""))[0] == "D"

    async def describe(self, events: Sequence[PostEvent]) -> list[PostEvent]:
        for channel_id in {event.post["channel_id"] for event in events} - self._channels.keys():
            self.learn_channels([await self._api.find("channels", channel_id)])
        # Unlike a post, a reaction does not say that it is a bot's.
        reacting = {event.reaction.user_id for event in events if event.reaction}
        named = {*map(_actor, events), *filter(None, map(_forwarded_author, events))}
        strangers = named - self._usernames.keys()
        if strangers := strangers | (reacting - self._is_bot.keys()):
            users = await self._api.call("POST", "users", "ids", json=sorted(strangers))
            self._usernames |= {user["id"]: user["username"] for user in users}
            self._is_bot |= {user["id"]: bool(user.get("is_bot")) for user in users}
        described = []
        for event in events:
            kind, title = self._channels.get(event.post["channel_id"], ("", ""))
            name = self._usernames.get(_actor(event), "")
            if reaction := event.reaction:
                is_bot = self._is_bot.get(reaction.user_id, False)
                event = evolve(event, reaction=evolve(reaction, is_by_bot=is_bot))
            if author := self._usernames.get(_forwarded_author(event)):
                event = evolve(event, forwarded_username=author)
            event = evolve(event, bot_username=event.bot_username or self.bot_username)
            described.append(evolve(event, channel_type=kind, channel_title=title, username=name))
        if len(self._channels) + len(self._usernames) > _REMEMBERED:
            self._channels, self._usernames, self._is_bot = {}, {}, {}
        return described
