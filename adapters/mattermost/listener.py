"""Live events, and catching up over REST whenever some may have been missed.

1. A broken socket is resumed. A `hello` means that the server could not, so the bot catches up.
2. The old socket may have been logged out, and its events of that spell were never numbered. So
   after a resume's replay the channels with new posts are read too. Until then the cursor stays.
3. Events can come out of order, so a catch-up starts a little early. Repeats are known by id.
4. The socket is open before the catch-up begins, so nothing falls between the two.

The cursor holds `seen_until` and `first_start`, in milliseconds of the server's clock, and the
open `questions`.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

from threadwise.adapters import lenient_json
from threadwise.adapters.mattermost.api import Api
from threadwise.adapters.mattermost.reading import PAGE_SIZE, Directory, posts_since, read_reaction
from threadwise.adapters.mattermost.socket import Frames, open_socket
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.mattermost.catch_up import changes, happened_at, reactions, still_open
from threadwise.domain.mattermost.posts import Change, PostEvent
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch, TransportError

OVERLAP_MS = 60_000
# A deletion does not move a channel's last_post_at, so channels quiet for this long are read too.
RECENTLY_ACTIVE_MS = 7 * 24 * 3600 * 1000
_PINGS_BETWEEN_ACCOUNT_CHECKS = 4
_CHANGES: dict[str, Change] = {
    "posted": "posted",
    "post_edited": "edited",
    "post_deleted": "deleted",
}
_REACTION_CHANGES: dict[str, Change] = {"reaction_added": "posted", "reaction_removed": "deleted"}


class Listener:
    def __init__(self, api: Api, directory: Directory, clock: Clock, ping_seconds: float) -> None:
        self._api = api
        self._directory = directory
        self._clock = clock
        self._ping_seconds = ping_seconds
        self._resume: Json = {}

    async def batches(self, user_id: str, cursor: Json | None) -> AsyncGenerator[Batch[PostEvent]]:
        if cursor is None or cursor["user_id"] != user_id:
            cursor, self._resume = {}, {}
        check_seconds = self._ping_seconds * _PINGS_BETWEEN_ACCOUNT_CHECKS
        checked_at = self._clock.now()
        is_first = is_behind = True
        # The server takes sequence 0 for "nothing to replay", and then sends no hello either.
        if not self._resume.get("sequence_number"):
            self._resume = {}
        async with open_socket(self._api, self._resume, self._ping_seconds) as frames:
            while True:
                taken = await _next_frames(frames)
                events = [frame for frame in taken if text_at(frame, "event")]
                if events and events[0]["event"] == "hello":
                    self._resume, is_behind = {}, False
                    async for batch in self._catch_up(user_id, cursor, RECENTLY_ACTIVE_MS):
                        cursor = batch.cursor
                        yield batch
                    self._resume = {
                        "connection_id": text_at(events[0], "data", "connection_id"),
                        "sequence_number": 0,
                    }
                if not self._resume:
                    continue
                following = self._check_sequence(events)
                batch = await self._live(events, cursor)
                if batch.events or is_first:
                    held = {"seen_until": cursor["seen_until"]} if is_behind else {}
                    cursor, is_first = batch.cursor | held, False
                    yield Batch(batch.events, cursor, is_behind)
                self._resume["sequence_number"] = following
                # The reply to the first ping comes behind all that is replayed.
                if is_behind and any("seq_reply" in frame for frame in taken):
                    is_behind = False
                    async for batch in self._catch_up(user_id, cursor, 0):
                        cursor = batch.cursor
                        yield batch
                if self._clock.now() - checked_at > check_seconds:
                    self._note_name(await self._api.get("users", "me"), user_id)
                    checked_at = self._clock.now()
                    yield Batch([], cursor, is_behind)  # a sign of life

    def _note_name(self, user: Json, bot_id: str) -> None:
        if text_at(user, "id") == bot_id:
            self._directory.bot_username = text_at(user, "username")

    def _check_sequence(self, events: list[Json]) -> int:
        expected = int(self._resume["sequence_number"])
        if [event.get("seq") for event in events] != list(range(expected, expected + len(events))):
            self._resume = {}
            raise TransportError("the websocket skipped an event")
        return expected + len(events)

    async def _live(self, frames: list[Json], cursor: Json) -> Batch[PostEvent]:
        found: list[PostEvent] = []
        for frame in frames:
            if frame["event"] == "user_updated":
                self._note_name(dict_at(frame, "data", "user"), cursor["user_id"])
            if change := _REACTION_CHANGES.get(frame["event"]):
                found += await self._reaction(_carried(frame, "reaction"), change, cursor)
            change = _CHANGES.get(frame["event"])
            if not (change and (post := _post_in(frame))):
                continue
            if change == "posted":
                self._directory.learn_from_event(post, frame["data"])
            found.append(PostEvent(post, change=change, bot_username=self._directory.bot_username))
            if change == "deleted" and not post.get("root_id"):
                # Its replies went with it, without events of their own.
                gone = await posts_since(
                    self._api, post["channel_id"], cursor["seen_until"] - OVERLAP_MS
                )
                found += [
                    PostEvent(reply, change=change)
                    for reply in gone
                    if reply.get("root_id") == post["id"]
                ]
        newest = max(map(happened_at, found), default=0)
        cursor = self._advanced(_watching(cursor, found), newest)
        return Batch(await self._directory.describe(found), cursor)

    async def _reaction(self, reaction: Json, change: Change, cursor: Json) -> list[PostEvent]:
        """Nothing, unless it is someone else's on a post of the bot's."""
        post_id = text_at(reaction, "post_id")
        if not post_id or text_at(reaction, "user_id") in ("", cursor["user_id"]):
            return []
        post = await self._api.find("posts", post_id)
        if text_at(post, "user_id") != cursor["user_id"]:
            return []
        return [PostEvent(post, change=change, reaction=read_reaction(reaction))]

    async def _catch_up(
        self, user_id: str, cursor: Json, quiet_ms: int
    ) -> AsyncIterator[Batch[PostEvent]]:
        channels = await self._api.own_channels()
        self._directory.learn_channels(channels)
        newest = max((channel["last_post_at"] for channel in channels), default=0)
        if not cursor:
            now = max(self._api.server_ms(), min(newest, self._latest_plausible()))
            yield Batch([], {"user_id": user_id, "first_start": now, "seen_until": now})
            return
        after_ms = max(cursor["seen_until"] - OVERLAP_MS, cursor["first_start"])
        asked_in = set(dict_at(cursor, "questions").values())
        for channel in channels:
            if channel["last_post_at"] > after_ms - quiet_ms or channel["id"] in asked_in:
                news = _news(
                    await posts_since(self._api, channel["id"], after_ms), user_id, after_ms
                )
                cursor = _watching(cursor, news)
                for start in range(0, len(news), PAGE_SIZE):
                    page = await self._directory.describe(news[start : start + PAGE_SIZE])
                    yield Batch(page, cursor, is_behind=True)
        yield Batch([], self._advanced(cursor, newest))

    def _advanced(self, cursor: Json, to_ms: int) -> Json:
        return cursor | {
            "seen_until": max(cursor["seen_until"], min(to_ms, self._latest_plausible()))
        }

    def _latest_plausible(self) -> int:
        """An administrator's post may claim any time, and the cursor must not follow it."""
        return self._api.server_ms() + 2000


async def _next_frames(frames: Frames) -> list[Json]:
    """Waits for one frame, and takes those behind it too."""
    taken = [await frames.get()]
    while len(taken) < PAGE_SIZE and not frames.empty():
        taken.append(frames.get_nowait())
    if isinstance(error := taken[-1], TransportError):
        if len(taken) == 1:
            raise error
        frames.put_nowait(error)
    return [frame for frame in taken if isinstance(frame, dict)]


def _news(posts: list[Json], user_id: str, after_ms: int) -> list[PostEvent]:
    """In the order of time, since the first answer to a question wins."""
    news = [
        PostEvent(post, change=change)
        for post, change in changes(posts, user_id, after_ms=after_ms)
    ]
    news += [
        PostEvent(post, reaction=read_reaction(reaction))
        for post, reaction in reactions(posts, user_id, after_ms=after_ms)
        if text_at(reaction, "user_id") not in ("", user_id)
    ]
    return sorted(news, key=happened_at)


def _watching(cursor: Json, events: list[PostEvent]) -> Json:
    before = dict_at(cursor, "questions")
    questions = still_open(before, events, cursor["user_id"])
    return cursor if questions == before else cursor | {"questions": questions}


def _carried(frame: Json, name: str) -> Json:
    """It comes as JSON within the JSON."""
    with suppress(ValueError):
        return dict_at(lenient_json.loads(text_at(frame, "data", name)))
    return {}


def _post_in(frame: Json) -> Json | None:
    post = _carried(frame, "post")
    has_ids = all(text_at(post, key) for key in ("id", "channel_id", "user_id"))
    return post if has_ids and isinstance(post.get("create_at"), int) else None
