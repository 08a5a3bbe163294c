"""One seeded run with review and pauses, on the first world's machines, store and platforms."""

import asyncio
from itertools import count

from tests.simulation.faults import break_things
from tests.simulation.review import invariants
from tests.simulation.review.agent import LAST_WORD, answer
from tests.simulation.review.people import (
    CUSTOMERS,
    STAFF,
    resume,
    send_things,
    take_over,
    talk,
    write,
)
from tests.simulation.review.reviewers import REVIEWERS, review_in_chat, review_in_folder
from tests.simulation.world import World
from threadwise.adapters.store.memory import pause_key
from threadwise.domain.conversation.drafts import HOW_TO_REVIEW
from threadwise.testing import MemoryAccount


async def store_away(world):
    await asyncio.sleep(world.random.uniform(0, 60))
    if world.random.random() < 0.3:
        world.store_away.add(world.clock.now(), world.random.uniform(5, 40))


class ReviewWorld(World):
    agent = staticmethod(answer)
    doings = (talk, take_over, send_things, break_things, store_away)
    check = invariants.check

    def __init__(self, seed, mode=None, **fixed):
        self.mode = mode or ("chat", "chat", "drafts")[seed % 3]
        super().__init__(seed, troubles=(), **fixed)
        self.desk, self.mailbox = self.accounts
        self.numbers = count()
        # What happened, for the invariants.
        self.conversations, self.replies, self.by_hand = [], [], {}

    def _open_accounts(self):
        desk = MemoryAccount(
            self.random.choice(["matrix", "mattermost"]),
            allow=[*CUSTOMERS, *REVIEWERS, STAFF],
            gather_seconds=self.setting.gather_seconds,
        )
        dialect = desk._server.dialect
        mailbox = MemoryAccount(
            "email",
            max_answers_per_hour=99,
            staff=[f"{STAFF}@example.org"],
            review=self.mode,
            review_account=desk.name,
            review_channel=dialect.channel("desk"),
            reviewers=[dialect.user(name) for name in REVIEWERS],
        )
        return [desk, mailbox]

    def has_written(self, account):
        self.written_up_to[account.name] = len(account._server._events)

    def on_question(self, account, step, post):
        is_draft = step.envelope.get("is_draft")
        if (is_draft or post.text == HOW_TO_REVIEW) and step.job_id not in self._responding:
            review = review_in_folder if is_draft else review_in_chat
            self._responding[step.job_id] = asyncio.create_task(review(self, post))
            self._tasks.append(self._responding[step.job_id])

    def record_of(self, account, post):
        """Its position among the messages, and its session. A mail's id gets a suffix there."""
        sql = f"SELECT id, seq, session FROM messages WHERE account = '{account.name}'"
        for record_id, *found in self.query(sql):
            if record_id == post.id or (account is self.mailbox and record_id.startswith(post.id)):
                return found
        raise AssertionError(f"a message was lost: {post}")

    def session_of(self, conversation):
        return self.record_of(conversation.account, conversation.posts[0])[1]

    def _paused(self):
        keys = {key for (key,) in self.query("SELECT key FROM memory WHERE key LIKE 'paused/%'")}
        return [each for each in self.conversations if pause_key(self.session_of(each)) in keys]

    async def _wind_down(self):
        """Staff give every conversation back. Then each customer has a last word."""
        while True:
            await self._until(lambda: self._has_read_all() and (self._paused() or self._is_quiet()))
            if not (paused := self._paused()):
                break
            for conversation in paused:
                assert len(conversation.posts) < 50, "a session could not be resumed"
                resume(self, conversation)
        for conversation in self.conversations:
            write(self, conversation, LAST_WORD)
        await self._until(self._is_quiet)
