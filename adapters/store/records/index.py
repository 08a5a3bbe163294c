"""Bringing the search index up to date, and asking it.

A document is `stale`, `indexed`, or `open` while one of its jobs is. The words of an open job may
go with any of its commits, so they stay out of the index, and are read when someone searches.
"""

from collections.abc import Sequence

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.records import documents
from threadwise.adapters.store.records.rows import SENDS, SHOWN, among
from threadwise.domain.audit import terms

PAGE_DOCUMENTS = 200
PAGE_ROWS = 5_000
MAX_OPEN = 1_000

_DOCUMENT = "COALESCE(message_seq, -seq)"
_SOURCES = {
    "messages": ("seq", SHOWN),
    "jobs": (_DOCUMENT, f"(message_seq IS NOT NULL OR {SENDS})"),
}
_OPEN_JOBS = f"SELECT id FROM jobs WHERE {OPEN} UNION ALL SELECT id FROM jobs WHERE state = 'held'"
_OPEN_DOCUMENTS = f"""SELECT {_DOCUMENT} FROM jobs WHERE id IN ({_OPEN_JOBS})
    UNION SELECT {_DOCUMENT} FROM jobs WHERE folded_into IN ({_OPEN_JOBS})"""
_UNFINISHED = "search_documents WHERE state != 'indexed'"
_DUE = f"{_UNFINISHED} AND (state = 'stale' OR id NOT IN ({_OPEN_DOCUMENTS}))"


def backlog(tx: Transaction) -> int:
    """About how many messages and sends a search would miss."""
    messages, jobs = (
        tx.value(f"SELECT COUNT(*) FROM {source} WHERE seq > ?", _progress(tx, source))
        for source in _SOURCES
    )
    return int(max(messages, jobs) + tx.value(f"SELECT COUNT(*) FROM {_DUE}"))


def advance(tx: Transaction) -> bool:
    """One page, the latest first. True if there may be more.

    No other transaction may run beside it: that could delete what this one has just read.
    """
    if sum(_note_news(tx, source) for source in _SOURCES):
        return True
    sql = f"SELECT id FROM {_UNFINISHED} AND state = 'stale' ORDER BY id DESC LIMIT ?"
    ids = [id_ for (id_,) in tx.rows(sql, PAGE_DOCUMENTS)]
    sql = f"SELECT id FROM {_UNFINISHED} AND state = 'open' AND id NOT IN ({_OPEN_DOCUMENTS})"
    ids += [id_ for (id_,) in tx.rows(f"{sql} LIMIT ?", PAGE_DOCUMENTS - len(ids))]
    still_open = {id_ for (id_,) in tx.rows(_OPEN_DOCUMENTS)}.intersection(ids)
    found = documents.read(tx, [each for each in ids if each not in still_open])
    gone = list({*ids} - still_open - {*found})
    tx.write(f"DELETE FROM search_documents WHERE {among('id', gone)}", *gone)
    sql = f"UPDATE search_documents SET state = 'open' WHERE {among('id', list(still_open))}"
    tx.write(sql, *still_open)
    if found:
        # In one statement and in order, since FTS5 begins a new segment otherwise.
        value = "array_to_tsvector(string_to_array(?, ' '))" if tx.is_concurrent else "?"
        tx.write(
            f"""INSERT INTO search_documents
                VALUES {", ".join([f"(?, 'indexed', {value})"] * len(found))}
                ON CONFLICT (id) DO UPDATE SET state = 'indexed', terms = excluded.terms""",
            *(each for pair in sorted(found.items()) for each in pair),
        )
    return len(ids) == PAGE_DOCUMENTS


def _progress(tx: Transaction, source: str) -> int:
    return tx.value("SELECT seq FROM search_progress WHERE source = ?", source) or 0


def _note_news(tx: Transaction, source: str) -> bool:
    """Makes the documents of a page of new rows stale. True if the page was full."""
    start, (document, counts) = _progress(tx, source), _SOURCES[source]
    page = f"SELECT seq FROM {source} WHERE seq > ? ORDER BY seq LIMIT ?"
    ((end, count),) = tx.rows(f"SELECT MAX(seq), COUNT(*) FROM ({page}) AS page", start, PAGE_ROWS)
    if count:
        tx.write(
            f"""INSERT INTO search_documents (id, state, terms)
                SELECT id, 'stale', '' FROM (SELECT DISTINCT {document} AS id FROM {source}
                    WHERE seq > ? AND seq <= ? AND {counts}) AS news WHERE true
                ON CONFLICT (id) DO UPDATE SET state = 'stale', terms = ''""",
            *(start, end),
        )
        tx.write(
            """INSERT INTO search_progress VALUES (?, ?)
               ON CONFLICT (source) DO UPDATE SET seq = excluded.seq""",
            *(source, end),
        )
    return bool(count == PAGE_ROWS)


def matching(tx: Transaction, sought: Sequence[terms.Sought]) -> tuple[str, list[object]]:
    """SQL for the `id` of each document that has all of `sought`."""
    if not sought:
        return "SELECT id FROM search_documents WHERE 1 = 0", []
    sql = f"SELECT id FROM {_UNFINISHED} AND state = 'open' ORDER BY id DESC LIMIT ?"
    unindexed = documents.read(tx, [id_ for (id_,) in tx.rows(sql, MAX_OPEN)])
    ids = [id_ for id_, its in unindexed.items() if terms.matches(its, sought)]
    if tx.is_concurrent:
        indexed = "SELECT id FROM search_documents WHERE terms @@ CAST(? AS tsquery)"
        query = " & ".join(f"'{term}'" + ":*" * may_go_on for term, may_go_on in sought)
    else:
        indexed = "SELECT rowid AS id FROM search_index WHERE search_index MATCH ?"
        query = " AND ".join(f'"{term}"' + "*" * may_go_on for term, may_go_on in sought)
    sql = f"{indexed} UNION SELECT id FROM search_documents WHERE {among('id', ids)}"
    return sql, [query, *ids]
