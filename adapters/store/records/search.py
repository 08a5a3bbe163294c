"""Finding what an operator names: a message, one of the bot's own, a job, a session or a person."""

import json
from collections.abc import Sequence

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import rows
from threadwise.adapters.store.records.rows import among, containing
from threadwise.domain.audit import erasure
from threadwise.domain.audit.records import Found, JobRecord, MessageRecord
from threadwise.domain.audit.references import Reference
from threadwise.domain.delivery.steps import Delivered
from threadwise.domain.inputs.text import encodable
from threadwise.domain.routing.verdict import Reason


def find(tx: Transaction, reference: Reference, limit: int) -> Found:
    found = message_or_job(tx, reference)
    if found.traces or found.sends:
        return found
    senders = _sender_ids(tx, reference)
    where = f"{among('sender', senders)} OR ? IN (session, channel) ORDER BY seq DESC LIMIT ?"
    records = rows.messages(tx, where, *senders, encodable(reference.text), limit)
    where = f"{rows.SENDS} AND session = ? ORDER BY seq DESC LIMIT ?"
    sends = rows.jobs(tx, where, encodable(reference.text), limit)
    return Found(rows.traces(tx, records[::-1]), sends[::-1])


def message_or_job(tx: Transaction, reference: Reference) -> Found:
    """One of the bot's own messages leads to the message that it answered."""
    ids = reference.message_ids
    records = _by_id(tx, ids)
    jobs = []
    if all(record.reason == Reason.OWN_MESSAGE for record in records):
        named = rows.job_named(tx, ids[0].partition(".")[0])
        jobs = [named] if named else _that_sent(tx, ids)
    if jobs:
        causes = [job.message_seq for job in jobs if job.message_seq]
        records = rows.messages(tx, among("seq", causes), *causes)
    return Found(rows.traces(tx, records), [job for job in jobs if job.kind == "send"])


def _sender_ids(tx: Transaction, reference: Reference) -> list[str]:
    """With the id of whoever last wrote under that username, in each account."""
    senders = reference.senders
    fact = containing(f'"username":{json.dumps(senders[-1])}')
    return senders + [
        sender
        for (sender,) in tx.rows(
            """SELECT sender FROM messages WHERE seq IN (
                   SELECT MAX(seq) FROM messages WHERE facts LIKE ? ESCAPE '!' GROUP BY account)""",
            fact,
        )
    ]


def people(tx: Transaction, reference: Reference) -> list[str]:
    has_written = " UNION ALL ".join(
        f"SELECT 1 FROM {table} WHERE sender = ?" for table in ("messages", "history", "observed")
    )
    is_in_question = "SELECT 1 FROM questions WHERE chosen_by = ? OR who LIKE ? ESCAPE '!'"

    def is_known(name: str) -> bool:
        sql = f"{has_written} UNION ALL {is_in_question} LIMIT 1"
        return bool(tx.value(sql, *[name] * 4, containing(json.dumps(name))))

    senders = _sender_ids(tx, reference)
    return [each for each in senders if erasure.is_person(each, is_known=is_known(each))]


def _by_id(tx: Transaction, ids: Sequence[str]) -> list[MessageRecord]:
    """With the edit that made the bot answer a message after all."""
    as_fact = " OR ".join(["facts LIKE ? ESCAPE '!'"] * len(ids))
    patterns = [containing(f'"id":{json.dumps(each)}') for each in ids]
    records = rows.messages(tx, f"{among('id', ids)} OR {as_fact} ORDER BY seq", *ids, *patterns)
    found = [record for record in records if record.id in ids or record.message_id in ids]
    return found or [
        record for each in ids if each[:1] == "<" for record in _forgotten_mail(tx, each)
    ]


def _forgotten_mail(tx: Transaction, message_id: str) -> list[MessageRecord]:
    """Its facts are gone, but its record's id begins with the Message-ID."""
    where = "reason = ? AND SUBSTR(id, 1, ?) = ? ORDER BY seq"
    return rows.messages(tx, where, str(Reason.FORGOTTEN), len(message_id), message_id)


def _that_sent(tx: Transaction, ids: Sequence[str]) -> list[JobRecord]:
    where = "id IN (SELECT job FROM steps WHERE step LIKE ? ESCAPE '!') ORDER BY seq"
    return [
        job
        for each in ids
        for job in rows.jobs(tx, where, containing(f'"message_id":{json.dumps(each)}'))
        if any(isinstance(s.outcome, Delivered) and s.outcome.message_id == each for s in job.steps)
        or any(step.envelope.get("message_id") == each for step in job.steps)
    ]
