"""A user's `admission` or `session_key` that takes as long as the test likes, on both databases."""

import asyncio
from contextlib import contextmanager
from threading import Event

import pytest

from tests.postgres.test_outages import backends
from tests.support.agents import echo, texts
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.app.runtime.rehearsal import rehearsed
from threadwise.domain import ChatPolicy, ChatRules, admit, session_key
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.routing.keys import join_key
from threadwise.domain.routing.targets import Destination
from threadwise.testing import MemoryAccount, MemoryStore

pytestmark = pytest.mark.timeout(60)

OURS = {"admission": admit, "session_key": session_key}


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def place(request, tmp_path):
    return tmp_path if request.param == "SQLite" else request.getfixturevalue("url")


class Slow:
    def __init__(self, function, is_slow_for=lambda message: True):
        self._function, self._is_slow_for = function, is_slow_for
        self._may_return, self.calls = Event(), []
        self._may_return.set()

    def __call__(self, message, policy):
        if self._is_slow_for(message):
            self.calls.append(message)
            self._may_return.wait(30)
        return self._function(message, policy)

    @contextmanager
    def hanging(self):
        self._may_return.clear()
        try:
            yield
        finally:
            self._may_return.set()


async def answered(account, **options):
    count = len(account.sent)
    post = account.say("ann", "hi", **options)
    await eventually(lambda: len(account.sent) > count, 10)
    return post


async def test_hooks_that_take_over_five_seconds_are_no_outage(place, caplog):
    hooks = {name: Slow(ours) for name, ours in OURS.items()}
    chats = [MemoryAccount("matrix", name=name, **{name: hook}) for name, hook in hooks.items()]
    mail = MemoryAccount("email", session_key=(of_sends := Slow(session_key)))
    other = MemoryAccount("mattermost", admission=admit)
    async with serving(echo, *chats, mail, other, store=place) as gateway:
        with hooks["admission"].hanging(), hooks["session_key"].hanging(), of_sends.hanging():
            for chat in chats:
                chat.say("ann", "hi", direct=True)
            # More than a loop's own pool has threads.
            sends = asyncio.gather(
                *(gateway.send("x", account="email", to=f"p{n}@example.org") for n in range(33))
            )
            await eventually(lambda: all(hook.calls for hook in (*hooks.values(), of_sends)), 10)
            await answered(other, direct=True)
            if isinstance(place, str):
                await eventually(lambda: not backends(place, "state != 'idle'"), 3)
                await asyncio.sleep(5.2)  # the server ends a transaction that is idle for 5 s
        await sends
        await eventually(lambda: all(chat.sent for chat in chats))
    assert [texts(chat.sent) for chat in chats] == [["re: hi"]] * 2
    assert [len(each.calls) for each in (*hooks.values(), of_sends)] == [1, 1, 33]
    assert len(mail.sent) == 33
    assert [record.message for record in caplog.records if record.levelname != "INFO"] == []


async def test_a_decision_whose_memory_has_changed_is_made_again(place):
    """The first message of the batch has read the thread's record, which a send then changes."""
    hook = Slow(admit, lambda message: message.text == "slow")
    chat = MemoryAccount("matrix", admission=hook)
    async with serving(echo, chat, store=place) as gateway:
        root, store = await answered(chat, mention=True), gateway._service._store

        async def sent():
            return (await store.recall("matrix", key) or {}).get("sent")

        key = join_key("thread", root.channel, root.id)
        await eventually(sent)
        with hook.hanging():
            for text in ("quick", "slow"):
                chat.say("ann", text, thread=root)
            await eventually(lambda: hook.calls)
            await gateway.send("meanwhile", to=root.channel, thread=root.id)

            async def has_both():
                return len(await sent()) == 2

            await eventually(has_both, 10)
        await eventually(lambda: len(chat.sent) == 4)
        assert (await sent())[:2] == [post.id for post in chat.sent[:2]]
    assert len(hook.calls) > 1


async def test_rules_that_change_what_they_read_are_not_stale_for_ever():
    def resolve(memory):
        (seen := memory.get("seen") or []).append("x")
        return Destination(address={}, session=None, remember={"seen": seen})

    store, rules = MemoryStore(), ChatRules(ChatPolicy(name="a", allow="*", admission=admit), "bot")
    await store.open()
    for job_id in "12":
        (resolved,) = await rehearsed([resolve], rules, store, "a")
        await store.enqueue("a", job_id, Answer(text="hi"), resolved)
    assert await store.recall("a", "seen") == ["x", "x"]
    await store.close()
