"""Conversations, counted from the records themselves, so that their facts are never behind."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import index, rows, search
from threadwise.adapters.store.records.rows import SHOWN, among
from threadwise.domain.audit.conversations import (
    ConversationPage,
    Listing,
    Position,
    Shown,
    Summary,
    change_to,
    title_of,
)
from threadwise.domain.audit.records import JobRecord, MessageRecord
from threadwise.domain.audit.references import Reference
from threadwise.domain.audit.terms import sought_in
from threadwise.domain.inputs.text import encodable

_END = 2**62
_CHANGES = "reason IN ('edit', 'deletion', 'edit_adds_mention')"
_IN_PLACE = f"account = ? AND channel = ? AND thread = ? AND {SHOWN}"
# An edit that adds a mention has a card, but its message is counted already.
_FACTS = """MAX(seq), COUNT(NULLIF(reason, 'edit_adds_mention')),
            MIN(CASE WHEN opening IS NOT NULL THEN seq END),
            MIN(CASE WHEN verdict != 'ignore' THEN seq END)"""


class _Group(NamedTuple):
    latest: int
    size: int
    opener: int | None
    first_heard: int | None
    hit: int | None = None
    hits: int = 0


def listing(
    tx: Transaction,
    query: Reference | None,
    before: int | None,
    limit: int,
    sends_before: int | None,
) -> Listing:
    page = "GROUP BY account, channel, thread HAVING MAX(seq) < ?"
    order = "ORDER BY MAX(seq) DESC LIMIT ?"
    sends: list[int] = []
    if query is None:
        sql = f"SELECT {_FACTS} FROM messages WHERE {SHOWN} {page} {order}"
        found = tx.rows(sql, before or _END, limit + 1)
    else:
        hits, values = _hits(tx, query)
        found = tx.rows(
            f"""WITH hits (hit) AS MATERIALIZED ({hits})
                SELECT {_FACTS}, MAX(hit), COUNT(hit) FROM messages LEFT JOIN hits ON hit = seq
                WHERE {SHOWN} {page} AND COUNT(hit) > 0 {order}""",
            *(*values, 0 if sends_before else before or _END, limit + 1),
        )
        sql = f"SELECT -id FROM ({hits}) AS hits WHERE id < 0 AND id > ? ORDER BY id LIMIT ?"
        bound = 0 if before else -(sends_before or _END)
        sends = [seq for (seq,) in tx.rows(sql, *values, bound, limit + 1)]
    groups, first_sends = [_Group(*row) for row in found[:limit]], sends[:limit]
    return Listing(
        _summaries(tx, groups),
        groups[-1].latest if found[limit:] else None,
        rows.jobs(tx, f"{among('seq', first_sends)} ORDER BY seq DESC", *first_sends),
        first_sends[-1] if sends[limit:] else None,
    )


def _hits(tx: Transaction, query: Reference) -> tuple[str, list[object]]:
    """By words and names, and by anything that `why` takes."""
    by_terms, values = index.matching(tx, sought_in(query.text))
    named, text = search.message_or_job(tx, query), encodable(query.text)
    seqs, sends = [each.message.seq for each in named.traces], [each.id for each in named.sends]
    sql = f"""{by_terms}
        UNION SELECT seq FROM messages
            WHERE {among("seq", seqs)} OR {among("sender", query.senders)} OR session = ?
        UNION SELECT -seq FROM jobs WHERE {rows.SENDS} AND ({among("id", sends)} OR session = ?)"""
    return sql, [*values, *seqs, *query.senders, text, *sends, text]


def _summaries(tx: Transaction, groups: Sequence[_Group]) -> list[Summary]:
    seqs = list(
        {seq for g in groups for seq in (g.latest, g.opener or g.first_heard, g.hit) if seq}
    )
    records = rows.messages(tx, among("seq", seqs), *seqs)
    shown = {each.trace.message.seq: each for each in _shown(tx, records)}
    names = _channel_names(tx, records)
    summaries = []
    for group in groups:
        latest = shown[group.latest]
        place, first = latest.trace.message, shown.get(group.opener or group.first_heard or 0)
        title = (title_of(first) or _first_words(tx, place)) if first and place.thread else ""
        summaries.append(
            Summary(
                latest=latest,
                count=group.size + len(_root(tx, place)),
                title=title,
                channel_name=names.get((place.account, place.channel), ""),
                hit=shown.get(group.hit or 0),
                hits=group.hits,
            )
        )
    return summaries


def _root(tx: Transaction, place: MessageRecord) -> list[int]:
    """A root that got no answer was recorded at the top level, and belongs to its thread too."""
    sql = f"SELECT seq FROM messages WHERE id = ? AND {_IN_PLACE}"
    found = tx.rows(sql, place.thread, place.account, place.channel, "") if place.thread else []
    return [seq for (seq,) in found]


def _first_words(tx: Transaction, latest: MessageRecord) -> str:
    """For a thread whose opening words are gone: the earliest that its session still has."""
    sql = f"""SELECT MIN(message_seq) FROM history WHERE session = ? AND {rows.SAID_BY_SENDER}
              AND EXISTS (SELECT 1 FROM messages WHERE messages.seq = message_seq AND thread = ?)"""
    seq = tx.value(sql, latest.session, latest.thread)
    return next((rows.text_of(tx, each) or "" for each in rows.messages(tx, "seq = ?", seq)), "")


def _channel_names(tx: Transaction, records: Sequence[MessageRecord]) -> dict[tuple[str, str], str]:
    channels = list({each.channel for each in records})
    found = tx.rows(
        f"""SELECT account, channel, channel_name FROM messages WHERE seq IN (
                SELECT MAX(seq) FROM messages WHERE channel_name IS NOT NULL
                AND {among("channel", channels)} GROUP BY account, channel)""",
        *channels,
    )
    return {(account, channel): name for account, channel, name in found}


def _changes_to(tx: Transaction, records: Sequence[MessageRecord]) -> list[MessageRecord]:
    """`records` are of one channel, in order."""
    first, ids = records[0], {each.message_id for each in records}
    where = f"{_CHANGES} AND channel = ? AND account = ? AND seq >= ?"
    later = rows.messages(tx, where, first.channel, first.account, first.seq)
    return [each for each in later if (each.facts.get("edits") or each.facts.get("deletes")) in ids]


def _shown(
    tx: Transaction, records: Sequence[MessageRecord], changes: Sequence[MessageRecord] = ()
) -> list[Shown]:
    headings = rows.headings(tx, records)
    return [
        Shown(trace=trace, heading=headings[record.seq], change=change_to(record, changes))
        for record, trace in zip(records, rows.traces(tx, records), strict=True)
    ]


def page_of(tx: Transaction, seq: int, position: Position, limit: int) -> ConversationPage | None:
    for one in rows.messages(tx, "seq = ?", seq):
        place = (one.account, one.channel, one.thread)
        own = [seq for (seq,) in tx.rows(f"SELECT seq FROM messages WHERE {_IN_PLACE}", *place)]
        if not own:
            break
        seqs = sorted(own + _root(tx, one))
        part = position.among(seqs, limit)
        later = seqs[part.stop] if part.stop < len(seqs) else None
        records = rows.messages(tx, f"{among('seq', seqs[part])} ORDER BY seq", *seqs[part])
        (facts,) = tx.rows(f"SELECT {_FACTS} FROM messages WHERE {_IN_PLACE}", *place)
        since = records[0].received_at if part.start else 0.0
        until = tx.value("SELECT received_at FROM messages WHERE seq = ?", later) or inf
        return ConversationPage(
            summary=_summaries(tx, [_Group(*facts)])[0],
            messages=_shown(tx, records, _changes_to(tx, records)),
            sends=_sends_into(tx, records, since, until, limit),
            earlier=seqs[part.start - 1] if part.start else None,
            later=later,
        )
    return None


def _sends_into(
    tx: Transaction, records: Sequence[MessageRecord], since: float, until: float, limit: int
) -> list[JobRecord]:
    sessions = list({record.session for record in records if record.session})
    where = f"""{rows.SENDS} AND {among("session", sessions)} AND created_at >= ? AND created_at < ?
                ORDER BY seq DESC LIMIT ?"""
    return rows.jobs(tx, where, *sessions, since, until, limit)[::-1]


def latest_sends(tx: Transaction, limit: int) -> list[JobRecord]:
    return rows.jobs(tx, f"{rows.SENDS} AND error IS NULL ORDER BY seq DESC LIMIT ?", limit)
