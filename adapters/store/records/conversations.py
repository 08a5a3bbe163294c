"""Conversations as the inspector shows them: a thread, or the top level of a channel."""

import json
from collections.abc import Sequence

from attrs import frozen

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import finding, rows
from threadwise.adapters.store.records.finding import Found
from threadwise.adapters.store.records.rows import among, containing
from threadwise.domain.records import JobRecord, MessageRecord

PAGE = 50
MESSAGES_SHOWN = 200
_LOOKED_AT = 5_000
_THEIRS = "reason NOT IN ('own_message', 'forgotten')"


@frozen(kw_only=True)
class Summary:
    latest: MessageRecord
    title: str | None
    answered: int
    unanswered: int


def listing(tx: Transaction, before: int | None) -> list[Summary]:
    """Those with messages among the few thousand before `before`, the latest first."""
    return _summaries(tx, "seq < ?", before or 2**62)


def search(tx: Transaction, query: str) -> list[Summary]:
    """By anything that `why` takes, by a part of a sender, channel or reason, or by words."""
    seqs = [story.message.seq for story in finding.find(tx, query, MESSAGES_SHOWN).stories]
    seqs += _saying(tx, query)
    columns = ("sender", "channel", "reason")
    in_columns = " OR ".join(f"LOWER({column}) LIKE LOWER(?) ESCAPE '!'" for column in columns)
    return _summaries(
        tx, f"({among('seq', seqs)} OR {in_columns})", *seqs, *[containing(query)] * 3
    )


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


def _summaries(tx: Transaction, where: str, *parameters: object) -> list[Summary]:
    groups = tx.rows(
        f"""SELECT MAX(seq), MIN(CASE WHEN verdict != 'ignore' THEN seq END), COUNT(*),
                   COUNT(CASE verdict WHEN 'answer' THEN 1 END)
            FROM (SELECT seq, account, channel, thread, verdict FROM messages
                  WHERE {where} AND {_THEIRS} ORDER BY seq DESC LIMIT ?) AS recent
            GROUP BY account, channel, thread ORDER BY MAX(seq) DESC LIMIT ?""",
        *(*parameters, _LOOKED_AT, PAGE),
    )
    return [
        Summary(
            latest=rows.messages(tx, "seq = ?", latest)[0],
            title=rows.text_of(tx, *rows.messages(tx, "seq = ?", first)) if first else None,
            answered=answered,
            unanswered=count - answered,
        )
        for latest, first, count, answered in groups
    ]


def around(tx: Transaction, seq: int) -> Found:
    """The conversation of that message, up to it, with the sends into its sessions."""
    for last in rows.messages(tx, "seq = ?", seq):
        records = rows.messages(
            tx,
            f"""account = ? AND channel = ? AND (thread = ? OR id = ?) AND seq <= ? AND {_THEIRS}
                ORDER BY seq DESC LIMIT ?""",
            *(last.account, last.channel, last.thread, last.thread, seq, MESSAGES_SHOWN),
        )
        return Found(rows.stories(tx, records[::-1]), _sends_into(tx, records))
    return Found()


def latest_beside(tx: Transaction, seq: int) -> int:
    """The latest message in the conversation of that one."""
    return int(
        tx.value(
            """SELECT MAX(other.seq) FROM messages AS one JOIN messages AS other
               ON (other.account, other.channel, other.thread) = (one.account, one.channel, one.thread)
               WHERE one.seq = ? AND other.seq >= one.seq""",
            seq,
        )
        or seq
    )


def _sends_into(tx: Transaction, records: Sequence[MessageRecord]) -> list[JobRecord]:
    sessions = list({record.session for record in records if record.session})
    where = f"kind = 'send' AND {among('session', sessions)} ORDER BY seq DESC LIMIT ?"
    return rows.jobs(tx, where, *sessions, MESSAGES_SHOWN)[::-1]


def latest_sends(tx: Transaction) -> list[JobRecord]:
    return rows.jobs(tx, "kind = 'send' AND error IS NULL ORDER BY seq DESC LIMIT ?", PAGE)
