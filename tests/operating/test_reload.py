"""SIGHUP, sent to real processes."""

import asyncio
import signal
import socket
import sys

import pytest

from tests.agents.kinds.acp import Program
from tests.email.office import text
from tests.mattermost.people import messages
from tests.operating.site import TOKEN
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise.testing.servers.process import free_port

BOT = """
import asyncio, logging, pathlib
from threadwise import Question

def note(line):
    with open("notes", "a") as notes:
        print(line, file=notes)

class Agent:
    def __init__(self, name):
        self.name = name

    async def __aenter__(self):
        note(f"{self.name} entered")
        if self.name == "broken":
            raise RuntimeError("no licence")

    async def __aexit__(self, *_):
        note(f"{self.name} left")

    async def __call__(self, turn):
        if turn.message.text == "deploy":
            return Question("Sure?")
        if turn.choice or turn.message.text.startswith("wait"):
            note("acting")
            while not pathlib.Path("go").exists():
                await asyncio.sleep(0.02)
        logging.getLogger("bot").warning("saw %s", turn.message.text)
        return f"{self.name}: {turn.message.text.strip()}"

agent, second, broken = Agent("first"), Agent("second"), Agent("broken")
"""
SECOND = {"kind": "python", "target": "bot:second"}


def configure(site, **tables):
    store = {"store": {"url": site.url}} if site.url else {}
    write_config(site.directory, BOT, **{"limits": {"shutdown_grace_seconds": 0}} | store | tables)


def lines(site, name):
    path = site.directory / name
    return path.read_text().splitlines() if path.exists() else []


async def reload(site, child):
    """What the log says of it."""

    def outcomes():
        return [line for line in lines(site, "log") if "reload" in line.partition("=")[0]]

    before = len(outcomes())
    child.send_signal(signal.SIGHUP)
    return (await eventually(lambda: outcomes()[before:], 30))[0]


async def answer(cast, person, words):
    chat = await person.direct_chat_with(cast.bot)
    before = len(await cast.bot.posts(chat))
    await person.say(chat, words)
    return messages(await cast.bot.has_posted(chat, before + 1))[-1]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def either_site(request, site):
    site.url = request.getfixturevalue("url") if request.param == "postgres" else None
    return site


async def test_an_approved_turn_runs_on_while_the_new_settings_answer_others(cast, either_site):
    site = either_site
    configure(site, mattermost=cast.table(allow=["ann"]))
    async with process(site.directory) as child:
        chat = await cast.ann.direct_chat_with(cast.bot)
        await answer(cast, cast.ann, "deploy")
        for words in ("yes", "and then"):
            await cast.ann.say(chat, words)
        await eventually(lambda: "acting" in lines(site, "notes"))

        configure(site, mattermost=cast.table(allow=["ann", "cy"]), agent=SECOND)
        assert " reloaded " in await reload(site, child)
        assert await answer(cast, cast.cy, "hello") == "second: hello"
        assert "first left" not in lines(site, "notes")

        (site.directory / "go").touch()
        posts = await cast.bot.has_posted(chat, 3)
        assert messages(posts)[1:] == ["first: yes", "second: and then"]
        await eventually(lambda: "first left" in lines(site, "notes"))
        child.terminate()
        assert await child.wait() == 0
    notes = ["first entered", "acting", "second entered", "first left", "second left"]
    assert lines(site, "notes") == notes
    assert not [line for line in lines(site, "log") if "ERROR" in line]


@pytest.mark.slow
async def test_a_wrong_configuration_is_named_and_the_old_one_stays(cast, site):
    port, table = free_port(), cast.table()
    http = {"port": port, "token": TOKEN}
    site.address = f"http://127.0.0.1:{port}/"
    good = {"mattermost": table, "http": http}
    configure(site, **good)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        wrongs = {
            "mattermost.alow": {"mattermost": table | {"alow": ["cy"]}},
            "refused": {"mattermost": table | {"token": "a-revoked-token"}},
            "Address already in use": {"http": http | {"port": taken.getsockname()[1]}},
            "store: has changed": {"store": {"directory": "bot.py/state"}},
            "no licence": {"agent": SECOND | {"target": "bot:broken"}},
            "threadwise rename mattermost work": {"mattermost": table | {"name": "work"}},
        }
        async with process(site.directory) as child, site.client() as client:
            for why, wrong in wrongs.items():
                configure(site, **good | {"agent": SECOND} | wrong)
                outcome = await reload(site, child)
                assert "not reloaded" in outcome
                assert why in outcome
                assert await answer(cast, cast.ann, "still?") == "first: still?"
                assert (await client.get("healthz")).status == 200
            notes = lines(site, "notes")
            assert notes.count("second entered") == notes.count("second left") > 0

            configure(site, **good | {"http": http | {"token": "a-brand-new-token"}})
            assert " reloaded " in await reload(site, child)
            assert (await client.get("metrics")).status == 401
            await answer(cast, cast.ann, "a-brand-new-token")
    assert "saw [secret]" in "".join(lines(site, "log"))
    assert "a-brand-new-token" not in "".join(lines(site, "log"))


@pytest.mark.slow
async def test_each_message_is_answered_once_through_many_reloads(cast, either_site):
    site, chat = either_site, await cast.ann.direct_chat_with(cast.bot)
    configure(site, mattermost=cast.table())
    async with process(site.directory) as child:

        async def keep_reloading():
            for number in range(8):
                limits = {"concurrent_turns": number + 1}
                configure(site, mattermost=cast.table(ping_seconds=20 + number), limits=limits)
                assert " reloaded " in await reload(site, child)

        reloading, said = asyncio.create_task(keep_reloading()), []
        while not reloading.done():
            said.append(f"first: line {len(said)}")
            await cast.ann.say(chat, said[-1].removeprefix("first: "))
            await asyncio.sleep(0.01)
        await reloading
        assert messages(await cast.bot.has_posted(chat, len(said))) == said
    assert lines(site, "notes") == ["first entered"]


@pytest.mark.slow
async def test_accounts_and_routes_come_and_go(cast, office, site):
    configure(site, email=office.table())
    async with process(site.directory) as child:
        await office.deliver(office.write("wait for it"), office.write("wait more"))
        await eventually(lambda: lines(site, "notes").count("acting") == 2)
        routed = {"agents.other": SECOND, "[route]": {"agent": "other"}}
        configure(site, email=office.table(), mattermost=cast.table(), **routed)
        assert " reloaded " in await reload(site, child)
        assert await answer(cast, cast.ann, "hi") == "second: hi"

        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "wait")
        await eventually(lambda: lines(site, "notes").count("acting") == 3)
        configure(site, mattermost=cast.table())
        assert "agents.other: has turns to answer" in await reload(site, child)
        configure(site, mattermost=cast.table(), **{"agents.other": SECOND})
        assert " reloaded " in await reload(site, child)
        assert await answer(cast, cast.bo, "hi") == "first: hi"

        (site.directory / "go").touch()
        answers = sorted(text(mail).split("\n")[0].strip() for mail in await office.sent(2))
        assert answers == ["first: wait for it", "first: wait more"]
        assert messages(await cast.bot.has_posted(chat, 2))[-1] == "second: wait"


PROGRAM = """
from threadwise import Gateway, MattermostAccount

async def agent(turn):
    await gateway.send("sent", session=turn.session)
    gateway.stop()
    return "own agent"

gateway = {}
gateway.run()
"""


@pytest.mark.slow
@pytest.mark.parametrize("has_file", [True, False])
async def test_a_programs_own_gateway_lives_on_and_still_sends_and_stops(cast, site, has_file):
    configure(site, mattermost=cast.table(allow=["bo"]), limits={})
    built = f"Gateway(agent=agent, accounts=[MattermostAccount(**{cast.table()})])"
    source = PROGRAM.format(
        "Gateway.from_config('threadwise.toml', agent=agent)" if has_file else built
    )
    with (site.directory / "log").open("wb") as log:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-c", source, cwd=site.directory, stdout=-1, stderr=log
        )
    try:
        assert await child.stdout.readline() == b"threadwise ready\n"
        configure(site, mattermost=cast.table(), limits={})
        assert (" reloaded " if has_file else "nothing to reload") in await reload(site, child)
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "hi")
        assert await asyncio.wait_for(child.wait(), 30) == 0
        assert sorted(messages(await cast.bot.posts(chat))) == ["own agent", "sent"]
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()


@pytest.mark.slow
async def test_variables_alone_are_reloaded_and_no_file_is_named(cast, site, monkeypatch):
    (site.directory / "token").write_text(cast.bot.token)
    for key, value in {
        "AGENT__KIND": "command",
        "AGENT__ARGV": '["cat"]',
        "MATTERMOST__URL": cast.url,
        "MATTERMOST__TOKEN_FILE": "token",
        "MATTERMOST__ALLOW": "*",
    }.items():
        monkeypatch.setenv(f"THREADWISE_{key}", value)
    async with process(site.directory) as child:
        assert (await reload(site, child)).endswith(" reloaded")


@pytest.mark.slow
async def test_a_signal_while_the_agent_is_imported_does_no_harm(cast, site):
    hangs_up = "import os, signal; os.kill(os.getpid(), signal.SIGHUP)"
    write_config(site.directory, f"{hangs_up}\n{BOT}", mattermost=cast.table())
    async with process(site.directory):
        assert await answer(cast, cast.ann, "hi") == "first: hi"


@pytest.mark.slow
async def test_an_acp_agent_that_is_not_changed_keeps_its_open_question(cast, site):
    agent = {"kind": "acp", "argv": Program(site.directory).argv}
    configure(site, mattermost=cast.table(streaming=False), agent=agent)
    async with process(site.directory) as child:
        chat = await cast.ann.direct_chat_with(cast.bot)

        async def shows(words):
            return any(words in each for each in messages(await cast.bot.posts(chat)))

        await cast.ann.say(chat, "deploy")
        await eventually(lambda: shows("Approval needed"), 30)
        configure(site, mattermost=cast.table(streaming=False, allow=["ann"]), agent=agent)
        assert " reloaded " in await reload(site, child)
        await cast.ann.say(chat, "yes")
        await eventually(lambda: shows("deployed"), 10)
        child.terminate()
        await child.wait()
