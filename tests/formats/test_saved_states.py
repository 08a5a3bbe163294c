"""A state that any release wrote opens, and the gateway carries on where that one stopped."""

import json
import shutil

import pytest

from tests.formats.saving import FOLDER, LIMITS, NOTES, new_accounts, show_again
from tests.postgres.conftest import postgres  # noqa: F401
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.migrate import move
from threadwise.adapters.store.schema import MIGRATIONS
from threadwise.adapters.store.settings import StoreSettings

CLOCK = SystemClock()


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def saved(request):
    return FOLDER / str(request.param)


@pytest.fixture(params=["sqlite", "postgres"])
async def store(request, saved, tmp_path):
    shutil.copy(saved.with_suffix(".db"), tmp_path / "state.db")
    if request.param == "sqlite":
        return tmp_path
    url = request.getfixturevalue("postgres").new_database()
    await move(tmp_path, StoreSettings.at(url).database(CLOCK), CLOCK)
    return url


async def test_a_saved_state_carries_on(saved, store):
    accounts, turns = new_accounts(), {}
    shown = json.loads(saved.with_suffix(".json").read_text())
    for account in accounts:
        show_again(account, shown[account.name])

    async def agent(turn):
        turns[turn.account, turn.message.text] = turn
        return f"new answer to {turn.message.text}"

    def post(account, text):
        (found,) = [p for p in account._server.posts.values() if p.text == text]
        return found

    def has_answered(*texts):
        return all(
            {f"new answer to {text}" for text in texts} <= {post.text for post in account.sent}
            for account in accounts
        )

    async with serving(agent, *accounts, store=store, limits=LIMITS, clock=CLOCK):
        async with StoreSettings.at(store).open_records(CLOCK) as records:
            failed = await records.failed()
            assert [job.error for job in failed] == ["RuntimeError: out of order"] * 3
            assert [await records.retry(job.id) for job in failed] == [True] * 3
        for account in accounts:
            account.say(
                "ann", "more", thread=post(account, "saved answer to first ünïcödé"), cc=["bo"]
            )
            account.say("bo", "and?", mention=True, channel="lounge")
        await eventually(lambda: has_answered("failing", "more", "and?"))

    for account in accounts:
        asked = {text: turn for (name, text), turn in turns.items() if name == account.name}
        assert asked.keys() == {"unfinished", "waiting", "failing", "more", "and?"}
        assert [file.data for file in asked["unfinished"].message.files] == [NOTES.data]
        assert [entry.text for entry in asked["more"].history] == [
            *("first ünïcödé", "saved answer to first ünïcödé"),
            *("unfinished\n(file: notes.txt)", "new answer to unfinished"),
            *("waiting", "new answer to waiting"),
        ]
        assert post(account, "saved answer to unconfirmed") in account.sent  # and only once
        resumed = post(account, "new answer to unfinished")
        if account.platform == "email":
            assert resumed.reply_to == post(account, "unfinished").id
            assert resumed.cc == ("bo@example.org",)
        else:
            assert resumed.thread == post(account, "first ünïcödé").id
            assert [line.text for line in asked["and?"].context] == ["overheard"]
