"""Questions that last only while their agent waits."""

import pytest

from tests.postgres.conftest import postgres  # noqa: F401
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import Question
from threadwise.app.runtime import holding
from threadwise.testing import MemoryAccount


class Holder:
    def __init__(self):
        self.waiting, self.let_go_of = {}, []

    def held(self):
        return self.waiting

    def let_go(self, question_id):
        self.let_go_of.append(self.waiting.pop(question_id))

    async def __call__(self, turn):
        if turn.choice:
            return f"{turn.choice.option} {bool(self.waiting.pop(turn.choice.data, None))}"
        if turn.message.text != "deploy":
            return f"holding {len(self.waiting)}"
        self.waiting[turn.id] = turn.session
        return Question("Deploy?", data=turn.id)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "_LOOK_SECONDS", 0.02)
    is_shared = request.param == "postgres"
    return request.getfixturevalue("postgres").new_database() if is_shared else tmp_path


async def asked(account):
    post = account.say("ann", "deploy", mention=True)
    return await eventually(lambda: next((p for p in account.sent if p.thread == post.id), None))


async def test_only_what_the_agent_no_longer_holds_is_withdrawn(store):
    account, agent = MemoryAccount("mattermost"), Holder()
    async with serving(agent, account, store=store):
        kept, dropped = await asked(account), await asked(account)
        agent.waiting.popitem()
        await eventually(lambda: dropped.text.endswith("Withdrawn.") and len(account.sent) == 3, 10)
        assert account.sent[-1].text == "None False"
        account.say("ann", "yes", thread=kept)
        await eventually(lambda: account.sent[-1].text == "yes True", 10)
        assert agent.let_go_of == []


async def test_a_restart_withdraws_it(store):
    account = MemoryAccount("mattermost")
    async with serving(Holder(), account, store=store):
        question = await asked(account)
    async with serving(Holder(), account, store=store):
        await eventually(lambda: question.text.endswith("Withdrawn."), 10)


@pytest.mark.parametrize("command", ["!stop", "!reset"])
async def test_the_agent_lets_go_of_a_withdrawn_one_before_its_next_turn(
    command, tmp_path, monkeypatch
):
    monkeypatch.setattr(holding, "_LOOK_SECONDS", 3600)
    account, agent = MemoryAccount("mattermost"), Holder()
    async with serving(agent, account, store=tmp_path):
        question = await asked(account)
        account.say("ann", "meanwhile", thread=question)
        await eventually(lambda: account.sent[-1].text == "holding 1", 10)
        account.say("ann", command, thread=question)
        account.say("ann", "afterwards", thread=question)
        await eventually(lambda: "holding 0" in [post.text for post in account.sent], 10)
