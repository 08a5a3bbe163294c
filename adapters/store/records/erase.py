"""Erasing the rows that were found. Gateways wait meanwhile, so each is reached by its key.

A message's record keeps its id and nothing else. Without that, a platform that repeats the message
would have it answered again.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from threadwise.adapters.store import queue, timers, unindexing
from threadwise.adapters.store.codec import dump, load
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import reviews
from threadwise.adapters.store.records.erasable import Erasable, rewritten
from threadwise.adapters.store.records.rows import among
from threadwise.adapters.store.retention import delete_jobs
from threadwise.domain.audit import erasure
from threadwise.domain.audit.conversations import without_recipients
from threadwise.domain.jobs import revisions
from threadwise.domain.routing.headings import Heading
from threadwise.domain.routing.verdict import Reason, Verdict

_AT_ONCE = 500


def erase(found: Erasable, tx: Transaction) -> None:
    """A row may have changed since it was found, so what stays of it is worked out afresh."""
    _erase_jobs(tx, found.jobs | set(map(revisions.revision_id, found.questions)))
    for question_id in found.questions:
        _withdraw(tx, found.subject.names, question_id)
    for table, column, keys in (
        ("history", "seq", found.history),
        ("observed", "seq", found.observed),
        ("sessions", "key", found.sessions),
        ("states", "session", found.states),
        ("timers", "id", found.timers),
        ("questions", "id", found.questions),
    ):
        for some in _batches(keys):
            tx.run(f"DELETE FROM {table} WHERE {among(column, some)}", *some)
    for note in found.notes:
        tx.run("DELETE FROM notes WHERE scope = ? AND kind = ? AND seq = ?", *note)
    for some in _batches(found.messages):
        tx.run(
            f"""UPDATE messages SET sender = '', channel = '', thread = '', session = NULL,
                    facts = '{{}}', channel_name = NULL, opening = NULL, heading = NULL,
                    verdict = ?, reason = ? WHERE {among("seq", some)}""",
            *(str(Verdict.IGNORE), str(Reason.FORGOTTEN), *some),
        )
    _scrub_memory(tx, found.subject.names, found.memory)
    for pause in found.pauses:
        tx.run("DELETE FROM memory WHERE account = ? AND key = ?", *pause)
    _scrub_others(tx, found)


def _scrub_others(tx: Transaction, found: Erasable) -> None:
    for question_id in found.reviews_of_others:
        reviews.scrub_review(tx, found.subject.people, question_id)
    for job_id in found.corrections:
        reviews.scrub_correction(tx, job_id)
    for job_id in found.jobs_of_others:
        _scrub_job(tx, found.subject.people, job_id)
    for job_id in found.jobs_of_others | found.corrections:
        unindexing.jobs(tx, "id = ?", job_id)
    for seq in found.messages_of_others:
        if stored := tx.value("SELECT heading FROM messages WHERE seq = ?", seq):
            rest = without_recipients(load(stored, Heading), found.subject.people)
            tx.write("UPDATE messages SET heading = ? WHERE seq = ?", dump(rest), seq)
    for timer_id in found.timers_of_others:
        _scrub_timer(tx, found.subject.people, timer_id)


def _withdraw(tx: Transaction, names: frozenset[str], question_id: str) -> None:
    """Its post is revised, unless that would take a job that names them."""
    for timer in timers.unfired(tx, "timers.id = ?", question_id):
        revision = revisions.erasing(timer, tx.now)
        if revision and erasure.without(names, "", revision.job.address) == revision.job.address:
            queue.add(tx, revision.account, revision.job)


def _scrub_timer(tx: Transaction, people: frozenset[str], timer_id: str) -> None:
    for both in tx.rows("SELECT address, request FROM timers WHERE id = ?", timer_id):
        tx.run(
            "UPDATE timers SET address = ?, request = ? WHERE id = ?",
            *(rewritten(people, stored) or stored for stored in both),
            timer_id,
        )


def _erase_jobs(tx: Transaction, job_ids: Collection[str]) -> None:
    """Open jobs are ended first, so that their lanes move on. Their workers lose the lease."""
    jobs = [
        row
        for some in _batches(job_ids)
        for row in tx.rows(
            f"SELECT seq, id, {queue.OPEN} FROM jobs WHERE {among('id', some)}", *some
        )
    ]
    for _, job_id, is_open in sorted(jobs, reverse=True):
        if is_open:
            queue.end(tx, job_id, "cancelled")
    for some in _batches(job_ids):
        delete_jobs(tx, some)


def _scrub_memory(tx: Transaction, names: frozenset[str], entries: list[tuple[str, str]]) -> None:
    by_account = defaultdict(list)
    for account, key in entries:
        by_account[account].append(key)
    for account, keys in by_account.items():
        for some in _batches(keys):
            gone = []
            sql = f"SELECT key, value FROM memory WHERE account = ? AND {among('key', some)}"
            for key, stored in tx.rows(sql, account, *some):
                if (rest := erasure.without(names, key, json.loads(stored))) is None:
                    gone.append(key)
                else:
                    sql = "UPDATE memory SET value = ? WHERE account = ? AND key = ?"
                    tx.run(sql, dump(rest), account, key)
            tx.run(f"DELETE FROM memory WHERE account = ? AND {among('key', gone)}", account, *gone)


def _scrub_job(tx: Transaction, people: frozenset[str], job_id: str) -> None:
    sql = "SELECT address, request, error, fault FROM jobs WHERE id = ?"
    for address, request, *texts in tx.rows(sql, job_id):
        tx.run(
            "UPDATE jobs SET address = ?, request = ?, error = ?, fault = ? WHERE id = ?",
            *(rewritten(people, stored) or stored for stored in (address, request)),
            *(text and erasure.unnamed(people, text) for text in texts),
            job_id,
        )
    for number, step in tx.rows("SELECT number, step FROM steps WHERE job = ?", job_id):
        if rest := rewritten(people, step):
            tx.run("UPDATE steps SET step = ? WHERE job = ? AND number = ?", rest, job_id, number)


def _batches(keys: Collection[Any]) -> Iterator[list[Any]]:
    ordered = sorted(keys)
    return (ordered[start : start + _AT_ONCE] for start in range(0, len(ordered), _AT_ONCE))
