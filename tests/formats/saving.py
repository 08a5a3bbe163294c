"""Save a state in today's format, with what the platforms showed: python -m tests.formats.saving

Run it once for each new migration. A state that a release wrote is never saved again.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cattrs

from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File, HandOver, Later, Limits, Question, State
from threadwise.adapters.store.schema import MIGRATIONS
from threadwise.testing import MemoryAccount, Post

FOLDER = Path(__file__).parent
FOR_GOOD_DAYS = 36_500  # or the saved records would expire
LIMITS = Limits(
    agent_attempts=1,
    shutdown_grace_seconds=0,
    record_retention_days=FOR_GOOD_DAYS,
    session_retention_days=FOR_GOOD_DAYS,
)
WAIT_SECONDS = 30
NOTES = File("notes.txt", b"\x00\xff notes", "text/plain")
SHOWN = [
    "id",
    "sender",
    "text",
    "channel",
    "thread",
    "reply_to",
    "files",
    "subject",
    "to",
    "cc",
    "mentions_bot",
    "is_notice",
    "envelope",
]


def new_accounts():
    chat = {"allow": ["ann", "bo"], "ambient_channels": ["lounge"]}
    return [
        MemoryAccount("matrix", **chat),
        MemoryAccount("mattermost", **chat),
        MemoryAccount("email", allow=["ann", "bo"]),
    ]


def waiting_accounts():
    """Since format 2. The last has a burst, and the others all else that can wait."""
    platforms = ("matrix", "mattermost", "email")
    return [
        *(MemoryAccount(platform, name=f"{platform}-waits") for platform in platforms),
        MemoryAccount("mattermost", name="bursts", gather_seconds=WAIT_SECONDS),
    ]


def reviewed_accounts():
    """Since format 3: a mailbox, and the chat in which its drafts are reviewed."""
    desk = MemoryAccount("mattermost", name="desk")
    where = {"review_account": desk.name, "review_channel": desk._server.dialect.channel("drafts")}
    return [MemoryAccount("email", name="reviewed", review="chat", **where), desk]


def shown_by(account):
    server = account._server
    keys = {post.id: key for key, post in server.by_step.items()}
    return [
        {"step": keys.get(post.id)}
        | {name: cattrs.unstructure(getattr(post, name)) for name in SHOWN}
        for post in server.posts.values()
    ]


def show_again(account, shown):
    server = account._server
    for fields in shown:
        key, files = fields.pop("step"), fields.pop("files")
        post = Post(**fields, files=(NOTES,) if files else ())
        server.new_id()
        server.publish(post)
        server.by_step |= {key: post} if key else {}


async def play(account, asked):
    """Leaves a turn in each state: done, failed, unfinished, waiting, and perhaps delivered."""
    if account.platform != "email":
        account.say("bo", "overheard", channel="lounge")
    first = account.say("ann", "first ünïcödé", mention=True, subject="Plan", cc=["bo"])
    await eventually(lambda: len(account.sent) == 1)
    account.say("ann", "failing", mention=True, subject="Broken")
    await eventually(lambda: len(account.sent) == 2)
    account.say("eve", "not allowed", mention=True)
    account.say("ann", "unfinished", mention=True, thread=first, files=[NOTES], cc=["bo"])
    account.say("ann", "waiting", mention=True, thread=first, cc=["bo"])
    await eventually(lambda: (account.name, "unfinished") in asked)
    account._server.faults.extend(["response_lost"] * 100)
    account.say("bo", "unconfirmed", mention=True, subject="Other")
    await eventually(lambda: len(account.sent) == 3)


async def leave_waiting(account, gateway, sessions):
    """Leaves a state, a timer, an open question and a send for later."""
    account.say("ann", "asking", mention=True, subject="Deploy")
    await eventually(lambda: account.sent)
    at = datetime.now(UTC) + timedelta(seconds=WAIT_SECONDS)
    await gateway.send("saved send", session=sessions[account.name], at=at)


async def leave_to_people(mailbox, desk):
    """Leaves a waiting draft, and a paused session in which something was said."""
    mailbox.say("ann", "drafting", subject="Offer", cc=["bo"])
    await eventually(lambda: len(desk.sent) == 3)
    desk.say("cy", "handing over", direct=True)
    await eventually(lambda: len(desk.sent) == 4)
    desk.say("cy", "said meanwhile", direct=True)


async def save(stem):
    accounts, asked, sessions = new_accounts(), [], {}
    *waiting, bursts = waiting_accounts()
    reviewed = reviewed_accounts()
    everyone = [*accounts, *waiting, bursts, *reviewed]

    async def agent(turn):
        asked.append((turn.account, turn.message.text))
        if turn.message.text == "failing":
            raise RuntimeError("out of order")
        if turn.message.text == "unfinished":
            await asyncio.Future()
        if turn.message.text == "drafting":
            yield NOTES
        if turn.message.text == "handing over":
            yield HandOver("saved reason")
        if turn.message.text == "asking":
            sessions[turn.account] = turn.session
            yield State({"saved": "ünïcödé"})
            yield Later(WAIT_SECONDS, "saved note")
            yield Question("saved question", options=["Go", "Hold"], data={"call": 7})
        else:
            yield f"saved answer to {turn.message.text}"

    with tempfile.TemporaryDirectory() as state:
        async with serving(agent, *everyone, store=state, limits=LIMITS) as gateway:
            await leave_to_people(*reviewed)
            for line in ("first line", "second line"):
                bursts.say("ann", line, direct=True)
            await asyncio.gather(*(leave_waiting(each, gateway, sessions) for each in waiting))
            await asyncio.gather(*(play(account, asked) for account in accounts))
        stem.with_suffix(".db").unlink(missing_ok=True)
        with closing(sqlite3.connect(Path(state, "state.db"))) as database:
            database.execute("VACUUM INTO ?", [f"{stem}.db"])
    shown = {account.name: shown_by(account) for account in everyone}
    stem.with_suffix(".json").write_text(json.dumps(shown, indent=1, default=repr) + "\n")


if __name__ == "__main__":
    asyncio.run(save(FOLDER / str(len(MIGRATIONS))))
