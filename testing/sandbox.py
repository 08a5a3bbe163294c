"""A whole bot, played move by move."""

import asyncio
from collections.abc import Iterable
from typing import Any, Literal, Self

from attrs import frozen

from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.app.gateway import Gateway
from threadwise.app.limits import Limits
from threadwise.domain.settings import as_tuple
from threadwise.domain.turn import File, Turn
from threadwise.ports.agent import Agent
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Transport, Vault
from threadwise.testing.clock import FakeClock
from threadwise.testing.matrix import MatrixDialect
from threadwise.testing.mattermost import MattermostDialect
from threadwise.testing.posts import Post, draw
from threadwise.testing.server import Fault, MemoryServer
from threadwise.testing.store import Record, WatchedStore

_DIALECTS: dict[str, Any] = {"matrix": MatrixDialect, "mattermost": MattermostDialect}
_PATIENCE_SECONDS = 3000


class Sandbox:
    """The real gateway, store and rules of `platform`, on a server in memory and a fake clock.

    Use it in a `with` block of a plain, not async, test. `settings` are the account's; `allow`
    is everyone unless given. People and channels can go by short names, such as "ann".
    """

    def __init__(
        self,
        agent: Agent,
        platform: Literal["matrix", "mattermost"],
        *,
        limits: Limits | None = None,
        **settings: Any,
    ) -> None:
        if platform not in _DIALECTS:
            raise ValueError(f"platform must be one of {', '.join(_DIALECTS)}, not {platform!r}")
        dialect = _DIALECTS[platform]
        settings = {"allow": "*", "name": platform, **settings}
        for key, entries in settings.items():
            if key in ("allow", "allow_bots"):
                settings[key] = [dialect.user(name) for name in as_tuple(entries)]
            elif key.endswith("_channels"):
                settings[key] = [dialect.channel(name) for name in as_tuple(entries)]
        self._server = MemoryServer(dialect(settings))
        self._account = _Account(platform, settings["name"], self._server)
        self._agent = agent
        self._limits = limits or Limits()
        self._record = Record()
        self._serving: asyncio.Task[None] | None = None
        self.turns: list[Turn] = []
        """Every run of the agent so far."""

    def __enter__(self) -> Self:
        self._clock = FakeClock()
        self._database = SqliteMemory(self._clock)
        self.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            error.add_note(f"\n{self}")
        self.crash()
        for task in asyncio.all_tasks(self._clock.loop):
            task.cancel()
        self._clock.loop.run_until_quiet(0)
        self._clock.loop.close()

    def __str__(self) -> str:
        return draw(list(self._server.posts.values()))

    @property
    def sent(self) -> list[Post]:
        """The bot's messages that are visible, oldest first."""
        return [post for post in self._server.posts.values() if post.envelope and not post.deleted]

    def say(
        self,
        sender: str,
        text: str,
        *,
        mention: bool = False,
        channel: str = "general",
        direct: bool = False,
        thread: Post | None = None,
        reply_to: Post | None = None,
        files: Iterable[File] = (),
        wait: bool = True,
    ) -> Post:
        """Post as a person, and let the bot finish, unless `wait` is false.

        `thread` is any post of the thread to write in, or the post to start one under.
        """
        server = self._server
        place = thread or reply_to
        channel = (
            place.channel
            if place
            else server.dialect.channel(f"direct-{sender}" if direct else channel)
        )
        if direct:
            server.direct_chats[channel] = sender
        post = Post(
            id=server.new_id(),
            sender=server.dialect.user(sender),
            text=text,
            channel=channel,
            thread=(thread.thread or thread.id) if thread else None,
            reply_to=reply_to.id if reply_to else None,
            files=tuple(files),
            mentions_bot=mention,
        )
        server.publish(post)
        self.wait(None if wait else 0)
        return post

    def edit(self, post: Post, text: str, *, mention: bool = False) -> None:
        """Edit a post as its sender, and let the bot finish."""
        post.text, post.mentions_bot, post.edits = text, mention, post.edits + 1
        self._server.publish(post, "edited")
        self.wait()

    def delete(self, post: Post) -> None:
        """Delete a post, and let the bot finish."""
        post.deleted = True
        self._server.publish(post, "deleted")
        self.wait()

    def send(self, text: str = "", *, wait: bool = True, **arguments: Any) -> None:
        """`Gateway.send`. It takes posts for `thread` and `reply_to`, and short names for `to`."""
        if "to" in arguments:
            arguments["to"] = self._server.dialect.channel(arguments["to"])
        for key, post in list(arguments.items()):
            if isinstance(post, Post):
                arguments = {"to": post.channel, **arguments, key: post.id}
        sending = self._clock.loop.create_task(self._gateway.send(text, **arguments))
        self.wait(None if wait else 0)
        sending.result()

    def fail_next_sends(self, *faults: Fault) -> None:
        """Have the server go wrong in these ways, one for each of the bot's next requests."""
        self._server.faults.extend(faults)

    def wait(self, seconds: float | None = None) -> None:
        """Let that much time pass; without `seconds`, until the bot has nothing left to do."""
        if seconds is None:
            self._clock.loop.run_until_quiet(_PATIENCE_SECONDS)
        else:
            self._clock.loop.run_for(seconds)
        self._update_posts()
        if self._serving and self._serving.done():
            self._serving.result()

    def start(self) -> None:
        """Start the gateway on what the last one stored. It runs on at the next move."""
        if self._serving:
            raise RuntimeError("the gateway is running")
        self._store = WatchedStore(
            self._database, self._record, history_length=self._limits.history_length
        )
        self._gateway = Gateway(
            agent=self._watched_agent,
            accounts=[self._account],
            store=self._store,
            limits=self._limits,
            clock=self._clock,
        )
        self._serving = self._clock.loop.create_task(self._gateway.serve())
        self.wait(0)

    def stop(self) -> None:
        """Stop the gateway as SIGTERM does."""
        self._gateway.stop()
        self.wait()
        self._serving = None

    def crash(self) -> None:
        """Stop the gateway as `kill -9` does."""
        if serving := self._serving:
            self._serving = None
            self._store.crash()
            serving.cancel()
            self.wait(0)

    def restart(self) -> None:
        """Crash, start again, and let the bot finish."""
        self.crash()
        self.start()
        self.wait()

    def _watched_agent(self, turn: Turn) -> Any:
        self.turns.append(turn)
        self._server.posts[turn.message.id].turn = turn
        return self._agent(turn)

    def _update_posts(self) -> None:
        posts = self._server.posts
        for post in posts.values():
            if routed := self._record.routed.get(post.id):
                post.verdict, post.reason = (
                    str(routed.decision.verdict),
                    str(routed.decision.reason),
                )
                post.session, post.answers = routed.session, []
        for key, answer in self._server.by_step.items():
            cause = posts.get(self._record.jobs[key.partition(".")[0]].message_id or "")
            if cause and not answer.deleted and answer not in cause.answers:
                cause.answers.append(answer)


@frozen
class _Account:
    platform: str
    name: str
    server: MemoryServer

    def transport(self, vault: Vault, clock: Clock) -> Transport:
        return self.server
