"""Erasing a session or a person.

A message's record keeps its id and nothing else. Without that, a platform that repeats the message
would have it answered again.
"""

import json
from collections import Counter

from threadwise.adapters.store import queue
from threadwise.adapters.store.codec import dump
from threadwise.adapters.store.database import Transaction, placeholders
from threadwise.adapters.store.records.rows import containing
from threadwise.adapters.store.records.search import people
from threadwise.adapters.store.retention import delete_jobs
from threadwise.domain.audit import erasure
from threadwise.domain.audit.references import Reference
from threadwise.domain.routing.keys import join_key
from threadwise.domain.routing.verdict import Reason, Verdict

_AT_ONCE = 500


class RolledBack(Exception):
    def __init__(self, erased: Counter[str]) -> None:
        self.erased = erased


def erase(
    tx: Transaction, session: str | None, person: Reference | None, dry_run: bool
) -> Counter[str]:
    erased = _erase_session(tx, session) if session else Counter[str]()
    for sender in people(tx, person) if person else ():
        erased += _erase_person(tx, sender)
    if dry_run:
        raise RolledBack(erased)
    return erased


def _erase_session(tx: Transaction, session: str) -> Counter[str]:
    erased = Counter(
        jobs=_erase_jobs(tx, "session = ?", session),
        lines=tx.run("DELETE FROM history WHERE session = ?", session)
        + tx.run("DELETE FROM observed WHERE scope = ?", session),
        messages=_blank_messages(tx, "session = ?", session),
    )
    tx.run("DELETE FROM sessions WHERE key = ?", session)
    if erasure.is_session(session, is_known=erased.total() > 0):
        erased["routing_entries"] = _scrub_memory(tx, session)
    return erased


def _erase_person(tx: Transaction, sender: str) -> Counter[str]:
    """Sessions that are theirs alone go whole. In shared ones, their words and the answers do."""
    erased: Counter[str] = Counter()
    for session in _sessions_of(tx, sender):
        erased += _erase_session(tx, session)
    theirs = "message_seq IN (SELECT seq FROM messages WHERE sender = ?)"
    erased["jobs"] += _erase_jobs(tx, theirs, sender)
    for table in ("history", "observed"):
        erased["lines"] += tx.run(f"DELETE FROM {table} WHERE sender = ?", sender)
    tx.run("DELETE FROM notes WHERE seq IN (SELECT seq FROM messages WHERE sender = ?)", sender)
    erased["messages"] += _blank_messages(tx, "sender = ?", sender)
    erased["routing_entries"] += _scrub_memory(tx, sender)
    _scrub_jobs(tx, sender)
    return erased


def _sessions_of(tx: Transaction, sender: str) -> list[str]:
    found = tx.rows(
        " UNION ".join(
            f"SELECT session FROM {table} WHERE session LIKE ? ESCAPE '!'"
            for table in ("history", "messages", "jobs")
        ),
        *[containing(join_key(sender))] * 3,
    )
    return [session for (session,) in found if erasure.is_theirs(session, sender)]


def _erase_jobs(tx: Transaction, where: str, value: str) -> int:
    """Open jobs are ended first, so that their lanes move on. Their workers lose the lease."""
    sql = f"SELECT id, {queue.OPEN} FROM jobs WHERE {where} ORDER BY seq DESC"
    jobs = tx.rows(sql, value)
    for job_id, is_open in jobs:
        if is_open:
            queue.end(tx, job_id, "cancelled")
    for start in range(0, len(jobs), _AT_ONCE):
        delete_jobs(tx, [job_id for job_id, _ in jobs[start : start + _AT_ONCE]])
    return len(jobs)


def _blank_messages(tx: Transaction, where: str, value: str) -> int:
    return tx.run(
        f"""UPDATE messages SET sender = '', channel = '', thread = '', session = NULL, facts = '{{}}',
                verdict = ?, reason = ? WHERE {where}""",
        *(str(Verdict.IGNORE), str(Reason.FORGOTTEN), value),
    )


def _scrub_memory(tx: Transaction, name: str) -> int:
    in_key = [containing(spelling) for spelling in erasure.spellings(name)]
    changed = 0
    for account, key, stored in tx.rows(
        f"""SELECT account, key, value FROM memory WHERE LOWER(value) LIKE ? ESCAPE '!'
            {"OR key LIKE ? ESCAPE '!' " * len(in_key)}""",
        *(_in_json(name), *in_key),
    ):
        value = json.loads(stored)
        where = "WHERE account = ? AND key = ?"
        if (rest := erasure.without(name, key, value)) is None:
            changed += tx.run(f"DELETE FROM memory {where}", account, key)
        elif rest != value:
            changed += tx.run(f"UPDATE memory SET value = ? {where}", dump(rest), account, key)
    return changed


def _scrub_jobs(tx: Transaction, sender: str) -> None:
    """Other people's jobs may have the person as a recipient, or quote them."""
    for table, key, column in (
        ("jobs", "id", "address"),
        ("jobs", "id", "request"),
        ("steps", "job, number", "step"),
    ):
        for *row, stored in tx.rows(
            f"SELECT {key}, {column} FROM {table} WHERE LOWER({column}) LIKE ? ESCAPE '!'",
            _in_json(sender),
        ):
            if rest := erasure.without(sender, "", json.loads(stored)):
                where = f"({key}) = ({placeholders(len(row))})"
                tx.run(f"UPDATE {table} SET {column} = ? WHERE {where}", dump(rest), *row)
    for job_id, *texts in tx.rows(
        "SELECT id, error, fault FROM jobs WHERE COALESCE(error, fault) != ''"
    ):
        if (rest := [text and erasure.unnamed(sender, text) for text in texts]) != texts:
            tx.run("UPDATE jobs SET error = ?, fault = ? WHERE id = ?", *rest, job_id)


def _in_json(name: str) -> str:
    return containing(json.dumps(name).lower())
