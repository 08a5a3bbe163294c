"""Conversations as the inspector shows them: a thread, or the top level of a channel."""

import json
from collections.abc import Sequence

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import rows
from threadwise.adapters.store.records.rows import among, containing
from threadwise.adapters.store.records.search import find
from threadwise.domain.audit.records import Found, JobRecord, Listing, MessageRecord, Summary
from threadwise.domain.audit.references import Reference

_FOUND_BY_NAME = 200
_LOOKED_AT = 5_000
_THEIRS = "reason NOT IN ('own_message', 'forgotten')"


def listing(tx: Transaction, query: Reference | None, before: int | None, limit: int) -> Listing:
    """A page looks at only the few thousand messages before `before`."""
    if query:
        return Listing(_matching(tx, query, limit), older=None)
    summaries = _summaries(tx, limit, "seq < ?", before or 2**62)
    looked_at = sum(each.count for each in summaries)
    is_cut = len(summaries) == limit or looked_at == _LOOKED_AT
    return Listing(summaries, summaries[-1].latest.seq if is_cut else None)


def _matching(tx: Transaction, query: Reference, limit: int) -> list[Summary]:
    """By anything that `why` takes, by a part of a sender, channel or reason, or by words."""
    seqs = [trace.message.seq for trace in find(tx, query, _FOUND_BY_NAME).traces]
    seqs += _saying(tx, query.text)
    columns = ("sender", "channel", "reason")
    in_columns = " OR ".join(f"LOWER({column}) LIKE LOWER(?) ESCAPE '!'" for column in columns)
    where = f"({among('seq', seqs)} OR {in_columns})"
    pattern = containing(query.text.replace(" ", "_"))  # pages write a reason with spaces
    return _summaries(tx, limit, where, *seqs, *[pattern] * 3)


def _saying(tx: Transaction, words: str) -> list[int]:
    # Entries are JSON, in which other alphabets are escaped and so have no case for SQL.
    forms = {words, words.lower(), words.capitalize(), words.upper()}
    patterns = list({containing(json.dumps(form)[1:-1].lower()) for form in forms})
    likely = " OR ".join(["LOWER(entry) LIKE ? ESCAPE '!'"] * len(patterns))
    return [
        seq
        for table, column in (("history", "message_seq"), ("observed", "seq"))
        for seq, entry in tx.rows(
            f"SELECT {column}, entry FROM {table} WHERE {likely} ORDER BY seq DESC LIMIT 1000",
            *patterns,
        )
        if seq and words.casefold() in json.loads(entry)["text"].casefold()
    ]


def _summaries(tx: Transaction, limit: int, where: str, *parameters: object) -> list[Summary]:
    groups = tx.rows(
        f"""SELECT MAX(seq), MIN(CASE WHEN verdict != 'ignore' THEN seq END), COUNT(*)
            FROM (SELECT seq, account, channel, thread, verdict FROM messages
                  WHERE {where} AND {_THEIRS} ORDER BY seq DESC LIMIT ?) AS recent
            GROUP BY account, channel, thread ORDER BY MAX(seq) DESC LIMIT ?""",
        *(*parameters, _LOOKED_AT, limit),
    )
    return [
        Summary(
            latest=rows.messages(tx, "seq = ?", latest)[0],
            title=rows.text_of(tx, *rows.messages(tx, "seq = ?", first)) if first else None,
            count=count,
        )
        for latest, first, count in groups
    ]


def around(tx: Transaction, seq: int, until: int | None, limit: int) -> Found:
    for one in rows.messages(tx, "seq = ?", seq):
        records = rows.messages(
            tx,
            f"""account = ? AND channel = ? AND (thread = ? OR id = ?) AND seq <= ? AND {_THEIRS}
                ORDER BY seq DESC LIMIT ?""",
            *(one.account, one.channel, one.thread, one.thread, until or 2**62, limit),
        )
        return Found(rows.traces(tx, records[::-1]), _sends_into(tx, records, limit))
    return Found()


def _sends_into(tx: Transaction, records: Sequence[MessageRecord], limit: int) -> list[JobRecord]:
    sessions = list({record.session for record in records if record.session})
    where = f"{rows.SENDS} AND {among('session', sessions)} ORDER BY seq DESC LIMIT ?"
    return rows.jobs(tx, where, *sessions, limit)[::-1]


def latest_sends(tx: Transaction, limit: int) -> list[JobRecord]:
    return rows.jobs(tx, f"{rows.SENDS} AND error IS NULL ORDER BY seq DESC LIMIT ?", limit)
