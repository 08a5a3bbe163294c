"""Queueing a send from outside the gateway, and waiting for what becomes of it."""

from threadwise.app.runtime.sending import Send, enqueue, side_connection
from threadwise.domain.audit.records import JobRecord
from threadwise.domain.inputs.settings import redacted, secrets_of
from threadwise.ports.clock import Clock
from threadwise.ports.records import Records
from threadwise.ports.store import Store, StoreError
from threadwise.ports.transport import Account, TransportError


async def queue(send: Send, account: Account, store: Store, clock: Clock) -> str:
    try:
        async with side_connection(account, store, clock) as connection:
            return await enqueue(send, connection, store)
    except TransportError as error:
        problem = redacted(str(error), secrets_of(account))
        raise TransportError(f"nothing was queued: {problem}") from None


async def outcome(records: Records, job_id: str, seconds: float, clock: Clock) -> JobRecord:
    deadline = clock.now() + seconds
    while job := await records.job(job_id):
        if not job.is_open or clock.now() >= deadline:
            return job
        await clock.sleep(0.2)
    raise StoreError("the send's record has been erased, or has expired")
