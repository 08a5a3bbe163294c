"""Several agents, and the routes between them."""

import asyncio

import pytest

from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import AgentAway, ConfigError, Gateway, Later, Limits, Question, Route, State
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.operations.reports import why
from threadwise.domain.routing.agents import is_open_to_all
from threadwise.testing import MemoryAccount, Sandbox

BO = {"matrix": "@bo:example.org", "mattermost": "@Bo", "email": "BO@example.org"}


def named(name):
    async def agent(turn):
        return name

    return agent


def to_ops(platform, ops, default=None, **options):
    routes = [Route(agent="ops", senders=[BO[platform]])]
    return Sandbox(
        default or named("default"), platform, agents={"ops": ops}, routes=routes, **options
    )


@pytest.mark.parametrize("platform", BO)
def test_senders_are_written_as_in_allow(platform):
    with to_ops(platform, named("ops")) as bot:
        assert bot.say("bo", "hi", mention=True).answer.text == "ops"
        assert bot.say("ann", "hi", mention=True).answer.text == "default"


def test_the_first_route_that_matches_in_every_key_wins():
    routes = [
        Route(agent="a", account="matrix", channels="!ops:example.org", senders="@bo:example.org"),
        Route(agent="b", channels="!ops:example.org"),
        Route(agent="default", senders="@cy:example.org"),
        Route(agent="a", senders="*:example.org"),
    ]
    agents = {name: named(name) for name in "ab"}
    with Sandbox(named("default"), "matrix", agents=agents, routes=routes) as bot:
        asked = [("bo", "ops"), ("ann", "ops"), ("cy", "x"), ("ann", "x"), ("@di:other.org", "x")]
        answers = [bot.say(who, "hi", mention=True, channel=at).answer.text for who, at in asked]
        assert answers == ["a", "b", "default", "a", "default"]


def test_a_mail_is_routed_by_the_address_that_it_was_written_to():
    options = {"agents": {"sales": named("sales")}, "aliases": ["sales@example.org"]}
    routes = [Route(agent="sales", channels="Sales@example.org")]
    with Sandbox(named("default"), "email", routes=routes, **options) as bot:
        assert bot.say("ann", "hi", to="sales").answer.text == "sales"
        assert bot.say("ann", "hi").answer.text == "default"


def test_choices_and_timers_return_to_their_agent_whoever_decides(platform):
    async def ops(turn):
        if turn.trigger == "message":
            yield Later(60, "note")
            yield Question("Deploy?", who="*")
        else:
            yield f"ops after a {turn.trigger}"

    with to_ops(platform, ops) as bot:
        request = bot.say("bo", "go", mention=True)
        bot.restart()
        assert bot.say("ann", "yes", thread=request).answer.text == "ops after a choice"
        bot.wait(61)
        assert bot.sent[-1].text == "ops after a timer"


def test_two_agents_in_a_thread_have_a_state_each_and_learn_what_they_missed():
    async def counting(turn):
        yield State((turn.state or 0) + 1)
        yield f"{turn.state} {[entry.text for entry in turn.history[::-1][: turn.missed]]}"

    with to_ops("matrix", counting, counting) as bot:
        root = bot.say("bo", "one", mention=True)
        assert bot.say("bo", "two", thread=root).answer.text == "1 []"
        assert bot.say("ann", "three", thread=root).answer.text == "None []"
        assert bot.say("bo", "four", thread=root).answer.text == "2 ['None []', 'three']"
        bot.say("ann", "!reset", thread=root)
        assert bot.say("bo", "five", thread=root).answer.text == "None []"


@pytest.mark.parametrize("how", ["refuses", "hangs"])
def test_an_agent_that_is_away_delays_no_other(how):
    async def ops(turn):
        if how == "hangs":
            await asyncio.Future()
        raise AgentAway("down", 600)

    with to_ops("mattermost", ops, limits=Limits(concurrent_turns=2)) as bot:
        for _ in range(60):
            bot.say("bo", "hi", mention=True, wait=False)
        bot.wait(2)
        assert bot.say("ann", "hi", mention=True, wait=False).answer.text == "default"


def test_a_turn_for_an_agent_that_was_taken_out_goes_to_no_other():
    async def ops(turn):
        raise AgentAway("down", 60)

    with to_ops("mattermost", ops) as bot:
        post = bot.say("bo", "hi", mention=True, wait=False)
        del bot._agents["ops"]
        bot._routes = ()
        bot.restart()
        assert post.answers[-1].text == "Sorry, I could not answer that."


async def test_why_names_the_agent_and_approvers_decide_on_each_platform(tmp_path):
    class Ops:
        approvers = ("@bo:example.org", "bo@example.org")

        async def __call__(self, turn):
            return f"by {turn.choice.by}" if turn.choice else Question("Deploy?")

    accounts = [MemoryAccount("matrix"), MemoryAccount("email")]
    options = {"agents": {"ops": Ops()}, "routes": [Route(agent="ops")]}
    async with serving(None, *accounts, store=tmp_path, **options):
        for account, bo in zip(accounts, Ops.approvers, strict=True):
            post = account.say("ann", "go", mention=True, cc="bo")
            (question,) = await eventually(lambda: account.sent)  # noqa: B023
            account.say("ann", "yes", thread=question)
            account.say("bo", "yes", thread=question)
            await eventually(lambda: len(account.sent) == 3)  # noqa: B023
            assert f"by {bo}" in [each.text for each in account.sent]
    async with StoreSettings.at(tmp_path).open_records() as records:
        (message,) = (await why(records, post.id, 1))["messages"]
    assert [job["agent"] for job in message["jobs"]] == ["ops"]


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        (Route(agent="opps"), "route[1].agent: no agent is named 'opps'; there are ops"),
        (Route(agent="ops", account="mail"), "no account is named 'mail'; there are email"),
        (Route(agent="ops", senders="bo@example.org"), "a message could match no route"),
    ],
)
def test_routes_are_checked_before_anything_connects(route, fault):
    with pytest.raises(ConfigError) as caught:
        Gateway(agents={"ops": named("ops")}, routes=[route], accounts=[MemoryAccount("email")])
    assert fault in str(caught.value)


def test_who_could_reach_an_agent():
    routes = [Route(agent="shell", senders="bo"), Route(agent="help", account="chat")]
    assert not is_open_to_all("shell", routes, "chat")
    assert not is_open_to_all("default", routes, "chat")
    assert is_open_to_all("default", routes, "mail")
    assert is_open_to_all("shell", [Route(agent="shell", channels="ops")], "chat")
