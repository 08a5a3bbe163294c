"""A whole bot, played move by move."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

from threadwise.app.config.limits import Limits
from threadwise.app.gateway import Gateway
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.routing.agents import Route
from threadwise.domain.routing.effects import DEFAULT_AGENT
from threadwise.ports.agent import Agent, AgentAway
from threadwise.testing.account import MemoryAccount, Platform
from threadwise.testing.clock import FakeClock
from threadwise.testing.posts import Post
from threadwise.testing.server import Fault
from threadwise.testing.store import Record, WatchedDatabase, WatchedStore

_PATIENCE_SECONDS = 3000  # under the hour between two expiries, which would never be quiet


class Sandbox:
    """The real gateway, store and rules of `platform`, on a server in memory and a fake clock.

    Use it in a `with` block of a plain, not async, test. `settings` are the account's; `allow`
    is everyone unless given. People and channels can go by short names, such as "ann".
    `beside` are further accounts, such as that of a review channel; `wait` after a move there.

    An agent that fails is apologised for, as in production. If an assertion then fails, the test
    gets the agent's exception in its place. With `raise_errors`, the move itself raises it.
    """

    def __init__(
        self,
        agent: Agent,
        platform: Platform,
        *,
        limits: Limits | None = None,
        raise_errors: bool = False,
        agents: Mapping[str, Agent] | None = None,
        routes: Iterable[Route] = (),
        beside: Iterable[MemoryAccount] = (),
        **settings: Any,
    ) -> None:
        self._account = MemoryAccount(platform, **settings)
        self._server = self._account._server
        self._agents = {**(agents or {}), DEFAULT_AGENT: agent}
        self._beside = tuple(beside)
        self._routes = tuple(routes)
        self._limits = limits or Limits()
        self._record = Record()
        self._raises_errors = raise_errors
        self._errors: dict[str, Exception] = {}
        """Of each turn whose latest run failed."""
        self._serving: asyncio.Task[None] | None = None
        self._is_entered = False
        self.turns: list[Turn] = []
        """Every run of the agent so far."""

    def __enter__(self) -> Self:
        self._is_entered = True
        self._clock = FakeClock()
        self._database = WatchedDatabase(self._clock)
        self.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is not None:
            error.add_note(f"\n{self}")
        self._raises_errors = False
        self.crash()
        for task in asyncio.all_tasks(self._clock._loop):
            task.cancel()
        self._clock._loop.run_until_quiet(0)
        self._clock._loop.close()
        if isinstance(error, AssertionError) and self._errors:
            raise list(self._errors.values())[-1]

    def __str__(self) -> str:
        return str(self._account)

    @property
    def sent(self) -> list[Post]:
        """The bot's messages that are visible, oldest first."""
        return self._account.sent

    @property
    def drafts(self) -> list[Post]:
        """What is in a mailbox's drafts folder, oldest first."""
        return self._account.drafts

    def send_draft(self, draft: Post, text: str | None = None, *, new_id: bool = False) -> Post:
        """As `MemoryAccount.send_draft`, and let the bot finish."""
        post = self._account.send_draft(draft, text, new_id=new_id)
        self.wait()
        return post

    def delete_draft(self, draft: Post) -> None:
        """As `MemoryAccount.delete_draft`, and let the bot finish."""
        self._account.delete_draft(draft)
        self.wait()

    def answer_by_hand(self, mail: Post, text: str, **options: Any) -> Post:
        """As `MemoryAccount.answer_by_hand`, and let the bot finish."""
        post = self._account.answer_by_hand(mail, text, **options)
        self.wait()
        return post

    def say(self, sender: str, text: str, *, wait: bool = True, **options: Any) -> Post:
        """Post as `MemoryAccount.say` does, and let the bot finish, unless `wait` is false."""
        post = self._account.say(sender, text, **options)
        self.wait(None if wait else 0)
        return post

    def react(self, sender: str, post: Post, emoji: str, *, wait: bool = True) -> Post:
        """React to a post as a person, and let the bot finish, unless `wait` is false."""
        reaction = self._account.react(sender, post, emoji)
        self.wait(None if wait else 0)
        return reaction

    def edit(self, post: Post, text: str, *, mention: bool = False, wait: bool = True) -> None:
        """Edit a post as its sender, and let the bot finish, unless `wait` is false."""
        post.text, post.mentions_bot, post.edits = text, mention, post.edits + 1
        self._server.publish(post, "edited")
        self.wait(None if wait else 0)

    def delete(self, post: Post, *, wait: bool = True) -> None:
        """Delete a post, and let the bot finish, unless `wait` is false."""
        post.deleted = True
        self._server.publish(post, "deleted")
        self.wait(None if wait else 0)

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
        arguments.setdefault("account", self._account.name)
        sending = self._clock._loop.create_task(self._gateway.send(text, **arguments))
        self.wait(None if wait else 0)
        sending.result()

    def fail_next_sends(self, *faults: Fault) -> None:
        """Have the server go wrong in these ways, one for each of the bot's next requests."""
        self._server.faults.extend(faults)

    def wait(self, seconds: float | None = None) -> None:
        """Let that much time pass; without `seconds`, until the bot has nothing left to do.

        Only with `seconds` does it wait for a timer, a question's expiry or a send for later.
        """
        if not self._is_entered:
            raise RuntimeError("use the Sandbox in a `with` block")
        if seconds is None:
            self._clock._loop.run_until_quiet(
                _PATIENCE_SECONDS, self._database.waits_only_for_later
            )
        else:
            self._clock._loop.run_for(seconds)
        self._update_posts()
        if self._serving and self._serving.done():
            self._serving.result()
        if self._raises_errors and self._errors:
            raise self._errors.pop(next(iter(self._errors)))

    def start(self) -> None:
        """Start the gateway on what the last one stored. It runs on at the next move."""
        if self._serving:
            raise RuntimeError("the gateway is running")
        self._store = WatchedStore(
            self._database, self._record, history_length=self._limits.history_length
        )
        self._gateway = Gateway(
            agents={name: partial(self._watched, each) for name, each in self._agents.items()},
            routes=self._routes,
            accounts=[self._account, *self._beside],
            store=self._store,
            limits=self._limits,
            clock=self._clock,
        )
        self._serving = self._clock._loop.create_task(self._gateway.serve())
        self.wait(0)

    def stop(self) -> None:
        """Stop the gateway as SIGTERM does."""
        self._gateway.stop()
        self._clock._loop.run_until_quiet(_PATIENCE_SECONDS)
        try:
            self.wait(0)
        finally:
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

    def _watched(self, agent: Agent, turn: Turn) -> Any:
        self.turns.append(turn)
        is_expiry = turn.choice is not None and turn.choice.option is None
        post = self._server.posts.get(turn.message.id)
        if post and turn.trigger != "timer" and not is_expiry:  # those bear an earlier message's id
            post.turn = turn
        self._errors.pop(turn.id, None)
        if run := asyncio.current_task():  # it also ends with what is wrong in the agent's output
            run.add_done_callback(partial(self._note_error, turn))
        return agent(turn)

    def _note_error(self, turn: Turn, run: asyncio.Task[Any]) -> None:
        error = None if run.cancelled() else run.exception()
        if isinstance(error, Exception) and not isinstance(error, AgentAway):
            self._errors[turn.id] = error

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
