"""The search index, as each database spells it. These statements are a part of format 3.

A document is a message with what came of it, under its `seq`, or a send, under minus its `seq`.
Only the inspector writes terms. Triggers take them out in the commit that deletes their source, so
that no statement of a turn is spent on it, and none can forget to.
"""

BLANK = "UPDATE search_documents SET terms = '', state = 'stale' WHERE state != 'stale' AND"
_TRIGGERS = (
    ("DELETE", "messages", "DELETE FROM search_documents WHERE id = old.seq"),
    ("UPDATE", "messages", f"{BLANK} id = old.seq"),
    ("DELETE", "observed", f"{BLANK} id = old.seq"),
    ("UPDATE", "observed", f"{BLANK} id = old.seq"),
    ("DELETE", "history", f"{BLANK} id = old.message_seq"),
    ("DELETE", "jobs", f"{BLANK} id = COALESCE(old.message_seq, -old.seq)"),
)


def _tables(terms: str, key: str) -> tuple[str, ...]:
    return (
        f"CREATE TABLE search_documents (id {key} PRIMARY KEY, state TEXT NOT NULL, terms {terms})",
        "CREATE INDEX search_unfinished ON search_documents (state, id) WHERE state != 'indexed'",
        "CREATE TABLE search_progress (source TEXT PRIMARY KEY, seq BIGINT NOT NULL)",
    )


_UNINDEX = """INSERT INTO search_index (search_index, rowid, terms)
              SELECT 'delete', old.id, old.terms WHERE old.terms != ''"""
SQLITE = (
    *_tables("TEXT NOT NULL", "INTEGER"),
    """CREATE VIRTUAL TABLE search_index USING fts5 (
           terms, content = search_documents, content_rowid = id, tokenize = ascii, detail = none,
           columnsize = 0)""",
    f"CREATE TRIGGER search_delete AFTER DELETE ON search_documents BEGIN {_UNINDEX}; END",
    f"""CREATE TRIGGER search_update AFTER UPDATE ON search_documents BEGIN {_UNINDEX};
        INSERT INTO search_index (rowid, terms) SELECT new.id, new.terms WHERE new.terms != ''; END""",
    *(
        f"CREATE TRIGGER search_{event}_{table} AFTER {event} ON {table} BEGIN {action}; END"
        for event, table, action in _TRIGGERS
    ),
)
POSTGRES = (
    *_tables("TSVECTOR NOT NULL", "BIGINT"),
    "CREATE INDEX search_index ON search_documents USING gin (terms)",
    *(
        statement
        for event, table, action in _TRIGGERS
        for statement in (
            f"""CREATE FUNCTION search_{event}_{table}() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN {action}; RETURN NULL; END $$""",
            f"""CREATE TRIGGER search_{event}_{table} AFTER {event} ON {table}
                FOR EACH ROW EXECUTE FUNCTION search_{event}_{table}()""",
        )
    ),
)
