"""The transport port for Mattermost."""

import logging
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp

from threadwise.adapters.http import open_session, unless_refused
from threadwise.adapters.mattermost import sending
from threadwise.adapters.mattermost.api import Api, ServerError
from threadwise.adapters.mattermost.listener import Listener
from threadwise.adapters.mattermost.reading import Directory, posts_around, thread_posts
from threadwise.adapters.mattermost.settings import MattermostSettings
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.delivery.steps import Outcome, Step
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.mattermost.policy import WEBHOOK, is_entry, username_in
from threadwise.domain.mattermost.posts import PostEvent
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing.targets import Target, UnknownTarget
from threadwise.ports.clock import Clock
from threadwise.ports.transport import AccountRefused, Batch, TransportError

logger = logging.getLogger(__name__)

_OLD_MAX_POST_CHARACTERS = 4_000
_TYPING_AFTER_SECONDS = 0.5
_TYPING_RENEWAL_SECONDS = 4


class MattermostTransport:
    def __init__(self, account: MattermostSettings, clock: Clock) -> None:
        self._account = account
        self._clock = clock
        self._session: aiohttp.ClientSession | None = None

    async def connect(self) -> MattermostRules:
        account = self._account
        if self._session is None:
            self._session = open_session(
                account.url, account.ca_file, {"Authorization": f"Bearer {account.token}"}
            )
            self._api = Api(account.url, self._session, self._clock)
            self._directory = Directory(self._api)
            self._listener = Listener(self._api, self._directory, self._clock, account.ping_seconds)
        try:
            me = await self._api.get("users", "me")
        except ServerError as error:
            if error.id and error.status in (401, 403):
                raise AccountRefused(f"the server refused the token: {error}") from None
            raise
        self._user_id = text_at(me, "id")
        self._directory.bot_username = text_at(me, "username")
        limit = text_at(await self._api.get("config", "client", format="old"), "MaxPostSize")
        return MattermostRules(
            account.with_ids(await self._user_ids(account.usernames())),
            self._user_id,
            text_at(me, "username"),
            int(limit) if limit.isdecimal() else _OLD_MAX_POST_CHARACTERS,
        )

    async def _user_ids(self, usernames: set[str]) -> dict[str, str]:
        users = (
            await self._api.call("POST", "users", "usernames", json=sorted(usernames))
            if usernames
            else []
        )
        ids = {user["username"]: user["id"] for user in users}
        for name in sorted(usernames - ids.keys()):
            logger.warning(
                "account %s allows %s, but there is no such user", self._account.name, name
            )
        return ids

    def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[PostEvent]]:
        return self._listener.batches(self._user_id, cursor)

    def is_echo(self, event: PostEvent) -> bool:
        # A webhook's post has the id of its owner.
        is_webhook = "from_webhook" in dict_at(event.post, "props")
        return event.post["user_id"] == self._user_id and not (is_webhook or event.reaction)

    async def perform(self, step: Step) -> Outcome:
        return await sending.perform(self._api, self._user_id, step)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def find(self, target: Target) -> PostEvent | None:
        if target.post:
            post = await self._api.find("posts", target.post)
            return PostEvent(post) if post else None
        if target.to and not await self._api.find("channels", target.to, "members", "me"):
            raise UnknownTarget(f"the bot is in no channel with the id {target.to}")
        return None

    async def thread(self, address: Json) -> list[PostEvent]:
        """In a direct chat, the top-level posts around the root come last."""
        posts = await thread_posts(self._api, address["thread"])
        if posts and await self._directory.is_direct(address["channel"]):
            around = await posts_around(self._api, posts[0])
            posts += [post for post in around if not post.get("root_id")]
        return await self._directory.describe([PostEvent(post) for post in posts])

    async def identify(self, entry: str, address: Json) -> Decider | None:
        if entry == "*":
            return Decider(entry)
        if not is_entry(entry) or entry.startswith(WEBHOOK):
            return None
        name = username_in(entry)
        users = await unless_refused(
            self._api.call("POST", "users", "usernames" if name else "ids", json=[name or entry])
        )
        active = [user for user in users or () if not user.get("delete_at")]
        return Decider(active[0]["id"], mention=f"@{active[0]['username']}") if active else None

    async def download(self, file: RemoteFile, max_bytes: int) -> bytes | None:
        return await unless_refused(self._api.read("files", file.source["id"], max_bytes=max_bytes))

    async def show_activity(self, address: Json) -> None:
        await self._clock.sleep(_TYPING_AFTER_SECONDS)
        typing = {"channel_id": address["channel"], "parent_id": address["thread"] or ""}
        with suppress(TransportError):
            while True:
                await self._api.call("POST", "users", self._user_id, "typing", json=typing)
                await self._clock.sleep(_TYPING_RENEWAL_SECONDS)
