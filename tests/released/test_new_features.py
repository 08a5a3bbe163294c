"""What a store, a transport or rules of release a0df553 make of what came later."""

import asyncio

import pytest

from tests.released.a0df553.dict_store import DictStore
from tests.released.a0df553.spool import SpoolAccount, SpoolTransport
from tests.released.test_released_programs import SpoolPeer
from tests.support.agents import echo, texts
from tests.support.running import serving
from threadwise import Later, Question, React, State
from threadwise.domain.conversation.commands import FAILED
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore

RULES_OF_THE_RELEASE = "identity layout route resolve envelope settle thread_context"


class OwnRules:
    def __init__(self, rules):
        vars(self).update({name: getattr(rules, name) for name in RULES_OF_THE_RELEASE.split()})


class OwnTransport(SpoolTransport):
    async def connect(self):
        return OwnRules(await super().connect())


class OwnAccount(SpoolAccount):
    def transport(self, vault, clock):
        return OwnTransport(self, clock)


def wishing(wish):
    async def agent(turn):
        if turn.message.text == "wish":
            yield wish
        yield f"{turn.message.text} {turn.state}"

    return agent


def spool_answers(directory, agent, new_store, lines, *, apart):
    clock, peer = FakeClock(), SpoolPeer(directory)
    peer.account = OwnAccount(directory=directory, allow=["ann"], gather_seconds=2)

    async def main():
        async with serving(agent, peer.account, store=new_store(clock), clock=clock):
            root = None
            for line in lines:
                posted = await peer.say(line, root)
                root = root or posted
                await asyncio.sleep(apart)
            await asyncio.sleep(10)
        return [text for _, text in await peer.answers()]

    return clock.run(main())


def dict_store(clock):
    return DictStore(clock.now)


@pytest.mark.parametrize(
    ("new_store", "answers"), [(dict_store, ["re: a", "re: b"]), (MemoryStore, ["re: a\nb"])]
)
def test_the_transport_gathers_if_the_store_does(tmp_path, new_store, answers):
    assert spool_answers(tmp_path, echo, new_store, "ab", apart=0) == answers


@pytest.mark.parametrize("platform", ["matrix", "mattermost"])
def test_the_store_answers_each_line_of_a_burst_in_its_thread(platform):
    clock, account = FakeClock(), MemoryAccount(platform, gather_seconds=2)

    async def main():
        async with serving(echo, account, store=dict_store(clock), clock=clock):
            posts = [account.say("ann", text, mention=text == "a") for text in "ab"]
            await asyncio.sleep(10)
        return posts[0]

    root = clock.run(main())
    assert texts(account.sent) == ["re: a", "re: b"]
    assert {post.thread for post in account.sent} == {root.id}


@pytest.mark.parametrize("wish", [State(1), Later(1, "soon"), Question("Sure?")], ids=repr)
def test_the_store_fails_a_wish_by_name_and_goes_on(tmp_path, caplog, wish):
    answers = spool_answers(tmp_path, wishing(wish), dict_store, ["wish", "next"], apart=10)
    assert answers == [FAILED, "next None"]
    assert "store cannot keep a State, a Question or a Later" in caplog.text


@pytest.mark.parametrize(
    ("wish", "answers"),
    [
        (State(1), ["wish None", "next 1"]),
        (Later(1, "soon"), ["wish None", "soon None", "next None"]),
        (React("👀"), ["wish None", "next None"]),
        (Question("Sure?"), [FAILED, "next None"]),
    ],
    ids=repr,
)
def test_the_rules_fail_only_a_question_and_by_name(tmp_path, caplog, wish, answers):
    assert (
        spool_answers(tmp_path, wishing(wish), MemoryStore, ["wish", "next"], apart=10) == answers
    )
    assert ("rules of spool take no answers to a Question" in caplog.text) == (FAILED in answers)
