"""Queueing a message that answers nothing: from Python, from the command line or over HTTP."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import reduce
from uuid import uuid4

from attrs import evolve, frozen

from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.plug_ins import offers
from threadwise.app.runtime.rehearsal import Stale, rehearsed
from threadwise.domain.conversation.answer import Answer, BadOutput, extend
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.text import one_line, utc_time
from threadwise.domain.routing.keys import digest, split_key
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination, ReadsPermalinks, Target, UnknownTarget
from threadwise.ports.clock import Clock
from threadwise.ports.store import KeepsTimers, Store
from threadwise.ports.transport import Account, HasReader, ResolvesOffline, Rules, TransportError


@frozen
class Send:
    account: str
    target: Target
    answer: Answer
    key: str
    at: float | None = None


class MalformedTarget(UnknownTarget, BadOutput):
    """Wrong whatever the platform holds: a fault of the request."""


def read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        problem = f"{one_line(text, 60)!r} is not a time in ISO 8601"
        raise BadOutput(f"{problem}, such as 2026-03-02T10:15:00+01:00") from None


def checked(
    text: str,
    files: Iterable[File],
    target: Target,
    *,
    account: str | None,
    among: Sequence[str],
    key: str | None,
    at: datetime | None = None,
) -> Send:
    """Raises BadOutput or UnknownTarget."""
    answer = reduce(extend, [text, *files], Answer())
    if not (answer.text.strip() or answer.files):
        raise BadOutput("there is nothing to send: give text or files")
    if target.session and (target.to or target.post):
        raise MalformedTarget("a session is a whole target; leave out to, thread and reply_to")
    account = account or (among[0] if len(among) == 1 else split_key(target.session or "")[0])
    if account not in among:
        fault = UnknownTarget if account else MalformedTarget
        raise fault(f"name one of the accounts: {', '.join(among)}")
    if not (target.session or target.to or target.post):
        raise MalformedTarget("a send needs a target: to, thread, reply_to or session")
    if at and at.utcoffset() is None:
        raise BadOutput("the time to send at needs a time zone, such as Z or +01:00")
    if at and not utc_time(at.timestamp()):
        raise BadOutput("the time to send at is outside the years 1 to 9999")
    return Send(account, target, answer, key or uuid4().hex, at.timestamp() if at else None)


async def enqueue(send: Send, connection: Connection, store: Store) -> str:
    """Resolve the target and store the send. Returns the job's id."""
    if (rules := connection.rules) is None:
        raise TransportError(f"account {connection.name} is not connected yet")
    if isinstance(rules, ReadsPermalinks):
        send = evolve(send, target=rules.without_permalinks(send.target))
    found = None
    if connection.archive and not send.target.session:
        found = await connection.archive.find(send.target)
    job_id = digest(connection.name, rules.identity, "send", send.key)
    if send.at is not None and not isinstance(store, KeepsTimers):
        raise BadOutput("this gateway's store cannot keep a send for a later time")

    def resolve(memory: Memory) -> Destination:
        destination = rules.resolve(evolve(send.target, send_id=job_id), memory, found)
        return destination if send.at is None else evolve(destination, at=send.at)

    while True:
        (resolved,) = await rehearsed([resolve], rules, store, connection.name)
        with suppress(Stale):
            await store.enqueue(connection.name, job_id, send.answer, resolved)
            return job_id


def offline_rules(account: Account) -> Rules | None:
    return account.offline_rules if offers(account, ResolvesOffline) else None


@asynccontextmanager
async def side_connection(
    account: Account, store: Store, clock: Clock
) -> AsyncIterator[Connection]:
    """A connection that only resolves targets, beside the gateway that listens."""
    reader = account.as_reader if offers(account, HasReader) else account
    connection = Connection(reader, store, clock)
    try:
        connection.rules = offline_rules(account) or await connection.transport.connect()
        yield connection
    finally:
        await connection.transport.close()
