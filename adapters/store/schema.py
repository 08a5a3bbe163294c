"""The tables, as numbered migrations.

A released migration is never changed. Add another, and save a state of its format in tests/formats/.
"""

from threadwise.adapters.store import search_schema
from threadwise.adapters.store.database import OlderState, Transaction
from threadwise.ports.store import NoState, StoreError

TABLES = (
    "accounts",
    "vault",
    "memory",
    "messages",
    "sessions",
    "history",
    "observed",
    "notes",
    "jobs",
    "steps",
    "files",
    "states",
    "timers",
    "questions",
)
"""The state. The search index is not a part of it, and is built again wherever it is missing."""

MIGRATIONS = (
    """
    CREATE TABLE accounts (
        name TEXT PRIMARY KEY, cursor TEXT, heard_at {time}, latest_at {time}, problem TEXT,
        holder TEXT, held_until {time}
    );

    CREATE TABLE vault (
        account TEXT, key TEXT, value TEXT NOT NULL, expires_from {time}, PRIMARY KEY (account, key)
    );

    CREATE TABLE memory (
        account TEXT, key TEXT, value TEXT NOT NULL, updated_at {time} NOT NULL,
        PRIMARY KEY (account, key)
    ) {clustered};

    CREATE TABLE messages (
        seq {serial}, account TEXT NOT NULL, id TEXT NOT NULL, sender TEXT NOT NULL,
        channel TEXT NOT NULL, thread TEXT NOT NULL, session TEXT, verdict TEXT NOT NULL,
        reason TEXT NOT NULL, facts TEXT NOT NULL, received_at {time} NOT NULL,
        UNIQUE (account, id)
    );
    CREATE INDEX messages_unauthenticated ON messages (account) WHERE reason = 'not_authenticated';

    CREATE TABLE sessions (
        key TEXT PRIMARY KEY, account TEXT NOT NULL, overheard_to BIGINT NOT NULL,
        updated_at {time} NOT NULL
    ) {clustered};

    CREATE TABLE history (
        seq {serial}, account TEXT NOT NULL, session TEXT NOT NULL, role TEXT NOT NULL,
        message_id TEXT, message_seq BIGINT, sender TEXT, entry TEXT NOT NULL,
        written_at {time} NOT NULL
    );
    CREATE INDEX history_by_session ON history (session, seq);
    CREATE INDEX history_by_message ON history (account, message_id) WHERE message_id IS NOT NULL;

    CREATE TABLE observed (
        seq BIGINT PRIMARY KEY, account TEXT NOT NULL, scope TEXT NOT NULL,
        message_id TEXT NOT NULL, sender TEXT NOT NULL, entry TEXT NOT NULL,
        written_at {time} NOT NULL
    );
    CREATE INDEX observed_by_scope ON observed (scope, seq);
    CREATE INDEX observed_by_message ON observed (account, message_id);

    CREATE TABLE notes (
        scope TEXT, kind TEXT, account TEXT NOT NULL, text TEXT NOT NULL, seq BIGINT NOT NULL,
        job TEXT, written_at {time} NOT NULL, PRIMARY KEY (scope, kind)
    );
    CREATE INDEX notes_by_job ON notes (job) WHERE job IS NOT NULL;

    CREATE TABLE jobs (
        seq {serial}, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, account TEXT NOT NULL,
        session TEXT, lane TEXT NOT NULL, message_id TEXT, message_seq BIGINT,
        state TEXT NOT NULL, due_at {time} NOT NULL, fence INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0, strikes INTEGER NOT NULL DEFAULT 0,
        stop_requested INTEGER NOT NULL DEFAULT 0, error TEXT, fault TEXT,
        created_at {time} NOT NULL, address TEXT NOT NULL, request TEXT, answer TEXT,
        folded_into TEXT
    );
    CREATE INDEX jobs_due ON jobs (due_at, seq) WHERE state IN ('ready', 'running');
    CREATE INDEX jobs_open ON jobs (lane, seq) WHERE state IN ('queued', 'ready', 'running');
    CREATE INDEX jobs_by_message ON jobs (message_id);
    CREATE INDEX jobs_with_errors ON jobs (account) WHERE error IS NOT NULL;

    CREATE TABLE steps (
        job TEXT, number INTEGER, step TEXT NOT NULL, PRIMARY KEY (job, number)
    );

    CREATE TABLE files (job TEXT, sha256 TEXT, data {bytes} NOT NULL, PRIMARY KEY (job, sha256))
    """,
    # The renames stop a gateway of format 1 that is still running: it would misread the new jobs.
    """
    ALTER TABLE accounts RENAME COLUMN holder TO seated;
    ALTER TABLE jobs RENAME COLUMN stop_requested TO is_stopped;
    ALTER TABLE jobs ADD COLUMN is_retracted INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD COLUMN caused_by TEXT NOT NULL DEFAULT 'message';
    ALTER TABLE jobs ADD COLUMN origin_seq BIGINT;
    CREATE INDEX jobs_of_timers ON jobs (message_seq) WHERE caused_by IN ('timer', 'expiry');
    CREATE INDEX jobs_folded ON jobs (folded_into) WHERE folded_into IS NOT NULL;

    CREATE TABLE states (
        session TEXT PRIMARY KEY, account TEXT NOT NULL, updated_at {time} NOT NULL,
        value TEXT NOT NULL
    );

    CREATE TABLE timers (
        id TEXT PRIMARY KEY, account TEXT NOT NULL, session TEXT NOT NULL, due_at {time} NOT NULL,
        fired_at {time}, message_seq BIGINT, origin_seq BIGINT, sender TEXT NOT NULL,
        address TEXT NOT NULL, request TEXT
    );
    CREATE INDEX timers_due ON timers (account, due_at) WHERE fired_at IS NULL;
    CREATE INDEX timers_by_session ON timers (session);

    CREATE TABLE questions (
        id TEXT PRIMARY KEY, account TEXT NOT NULL, session TEXT NOT NULL, channel TEXT NOT NULL,
        thread TEXT NOT NULL, options TEXT NOT NULL, who TEXT NOT NULL, created_at {time} NOT NULL,
        expires_at {time} NOT NULL, asked_at {time}, step_key TEXT, post_id TEXT, post_text TEXT,
        closing TEXT, closed_at {time}, chosen TEXT, chosen_by TEXT, chosen_by_name TEXT,
        asked_by TEXT NOT NULL, message_seq BIGINT
    );
    CREATE INDEX questions_open ON questions (account, channel) WHERE closing IS NULL
    """,
    """
    ALTER TABLE accounts ADD COLUMN began_at {time};
    UPDATE accounts SET began_at = (SELECT MIN(received_at) FROM messages WHERE account = name);

    ALTER TABLE jobs ADD COLUMN agent TEXT;
    UPDATE jobs SET agent = 'default' WHERE kind = 'turn';
    ALTER TABLE questions ADD COLUMN agent TEXT NOT NULL DEFAULT 'default';

    ALTER TABLE states RENAME TO states_of_format_2;
    CREATE TABLE states (
        session TEXT, agent TEXT, account TEXT NOT NULL, updated_at {time} NOT NULL,
        history_seq BIGINT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (session, agent)
    );
    INSERT INTO states SELECT session, 'default', account, updated_at,
        (SELECT COALESCE(MAX(seq), 0) FROM history), value FROM states_of_format_2;
    DROP TABLE states_of_format_2;

    ALTER TABLE questions ADD COLUMN draft_id TEXT;
    CREATE INDEX questions_of_drafts ON questions (account, channel, thread) WHERE draft_id IS NOT NULL;
    CREATE INDEX jobs_held ON jobs (account, created_at) WHERE state = 'held';
    CREATE INDEX questions_by_draft ON questions (draft_id) WHERE draft_id IS NOT NULL;
    CREATE INDEX memory_of_pauses ON memory (account) WHERE SUBSTR(key, 1, 7) = 'paused/';
    ALTER TABLE jobs ADD COLUMN is_withheld INTEGER NOT NULL DEFAULT 0;

    DROP INDEX observed_by_scope;
    DROP INDEX observed_by_message;
    ALTER TABLE observed RENAME TO observed_of_format_2;
    CREATE TABLE observed (
        seq BIGINT, account TEXT NOT NULL, scope TEXT, message_id TEXT NOT NULL,
        sender TEXT NOT NULL, entry TEXT NOT NULL, written_at {time} NOT NULL,
        PRIMARY KEY (seq, scope)
    );
    INSERT INTO observed SELECT * FROM observed_of_format_2;
    DROP TABLE observed_of_format_2;
    CREATE INDEX observed_by_scope ON observed (scope, seq);
    CREATE INDEX observed_by_message ON observed (account, message_id);

    ALTER TABLE messages ADD COLUMN channel_name TEXT;
    ALTER TABLE messages ADD COLUMN opening TEXT;
    ALTER TABLE messages ADD COLUMN heading TEXT;
    CREATE INDEX messages_changing ON messages (channel, seq)
        WHERE reason IN ('edit', 'deletion', 'edit_adds_mention')
    """,
)
_FORMAT_WITH_SEARCH = 3


def migrate(tx: Transaction, types: dict[str, str], *, as_operator: bool = False) -> None:
    """Bring the schema up to date. `types` spells the column types that databases disagree on.

    An operator changes nothing, since an older gateway may be running.
    """
    tx.run("CREATE TABLE IF NOT EXISTS schema_version (version INTEGER NOT NULL)")
    version = tx.value("SELECT MAX(version) FROM schema_version") or 0
    if version > len(MIGRATIONS):
        raise StoreError(
            f"the state has format {version}, from a newer threadwise; "
            f"this one reads up to format {len(MIGRATIONS)}"
        )
    if as_operator and version == 0:
        raise NoState("there is no state in the database; the gateway has not run yet")
    if as_operator and version < len(MIGRATIONS):
        raise OlderState(
            f"the state has the older format {version}; start the gateway to upgrade it"
        )
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        for statement in migration.format_map(types).split(";"):
            tx.run(statement)
        if number == _FORMAT_WITH_SEARCH:
            for statement in search_schema.POSTGRES if tx.is_concurrent else search_schema.SQLITE:
                tx.run(statement)
        tx.run("INSERT INTO schema_version VALUES (?)", number)
