"""A whole bot, played move by move."""

import asyncio
from typing import Any, Self

from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.app.config.limits import Limits
from threadwise.app.gateway import Gateway
from threadwise.domain.conversation.turn import Turn
from threadwise.ports.agent import Agent
from threadwise.testing.account import MemoryAccount, Platform
from threadwise.testing.clock import FakeClock
from threadwise.testing.posts import Post
from threadwise.testing.server import Fault
from threadwise.testing.store import Record, WatchedStore

_PATIENCE_SECONDS = 3000  # under the hour between two expiries, which would never be quiet


class Sandbox:
    """The real gateway, store and rules of `platform`, on a server in memory and a fake clock.

    Use it in a `with` block of a plain, not async, test. `settings` are the account's; `allow`
    is everyone unless given. People and channels can go by short names, such as "ann".
    """

    def __init__(
        self,
        agent: Agent,
        platform: Platform,
        *,
        limits: Limits | None = None,
        **settings: Any,
    ) -> None:
        self._account = MemoryAccount(platform, **settings)
        self._server = self._account._server
        self._agent = agent
        self._limits = limits or Limits()
        self._record = Record()
        self._serving: asyncio.Task[None] | None = None
        self._is_entered = False
        self.turns: list[Turn] = []
        """Every run of the agent so far."""

    def __enter__(self) -> Self:
        self._is_entered = True
        self._clock = FakeClock()
        self._database = SqliteMemory(self._clock)
        self.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            error.add_note(f"\n{self}")
        self.crash()
        for task in asyncio.all_tasks(self._clock._loop):
            task.cancel()
        self._clock._loop.run_until_quiet(0)
        self._clock._loop.close()

    def __str__(self) -> str:
        return str(self._account)

    @property
    def sent(self) -> list[Post]:
        """The bot's messages that are visible, oldest first."""
        return self._account.sent

    def say(self, sender: str, text: str, *, wait: bool = True, **options: Any) -> Post:
        """Post as `MemoryAccount.say` does, and let the bot finish, unless `wait` is false."""
        post = self._account.say(sender, text, **options)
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
        dialect, platform = self._server.dialect, self._account.platform
        if "to" in arguments:
            arguments["to"] = (dialect.user if platform == "email" else dialect.channel)(
                arguments["to"]
            )
        for key, post in list(arguments.items()):
            if isinstance(post, Post):
                arguments = (
                    ({"to": post.channel} if platform == "matrix" else {})
                    | arguments
                    | {key: post.id}
                )
        sending = self._clock._loop.create_task(self._gateway.send(text, **arguments))
        self.wait(None if wait else 0)
        sending.result()

    def fail_next_sends(self, *faults: Fault) -> None:
        """Have the server go wrong in these ways, one for each of the bot's next requests."""
        self._server.faults.extend(faults)

    def wait(self, seconds: float | None = None) -> None:
        """Let that much time pass; without `seconds`, until the bot has nothing left to do."""
        if not self._is_entered:
            raise RuntimeError("use the Sandbox in a `with` block")
        if seconds is None:
            self._clock._loop.run_until_quiet(_PATIENCE_SECONDS)
        else:
            self._clock._loop.run_for(seconds)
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
        self._serving = self._clock._loop.create_task(self._gateway.serve())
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
        causes = {}
        for routed in self._record.routed.values():
            if post := self._server.posts.get(routed.facts.get("id", routed.id)):
                post.verdict, post.reason = (
                    str(routed.decision.verdict),
                    str(routed.decision.reason),
                )
                post.session, post.answers = routed.session, []
                causes[routed.id] = causes[post.id] = post
        for key, answer in self._server.by_step.items():
            cause = causes.get(self._record.jobs[key.partition(".")[0]].message_id or "")
            if cause and not answer.deleted and answer not in cause.answers:
                cause.answers.append(answer)
