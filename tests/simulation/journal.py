"""The order in which things became durable, which is what settles every race.

Triggers write it, so it rolls back with a transaction, and does not depend on how the store's code
groups its writes. It tells when something happened. What should follow is for the model to say.
"""

from attrs import frozen

_SCHEMA = """
CREATE TEMP TABLE journal (at, machine, what, subject, number, detail);

CREATE TEMP VIEW news (what, subject, number, detail) AS SELECT NULL, NULL, NULL, NULL;
CREATE TEMP TRIGGER noted INSTEAD OF INSERT ON news BEGIN
    INSERT INTO journal VALUES (now(), writer(), NEW.what, NEW.subject, NEW.number, NEW.detail);
END;

CREATE TEMP TRIGGER new_message AFTER INSERT ON messages BEGIN
    INSERT INTO news VALUES ('received', NEW.id, NEW.seq, NEW.account);
END;

CREATE TEMP TRIGGER new_job AFTER INSERT ON jobs BEGIN
    INSERT INTO news SELECT 'queued', NEW.id, NEW.message_seq, NEW.kind
        WHERE NEW.lane NOT LIKE 'revises %';
    INSERT INTO news SELECT 'revising', NEW.id, NULL, substr(NEW.lane, length('revises ') + 1)
        WHERE NEW.lane LIKE 'revises %';
    INSERT INTO news SELECT 'claimed', NEW.id, NEW.attempts, NULL WHERE NEW.state = 'running';
END;

CREATE TEMP TRIGGER changed_job AFTER UPDATE ON jobs BEGIN
    INSERT INTO news SELECT 'claimed', NEW.id, NEW.attempts, NULL WHERE NEW.fence > OLD.fence;
    INSERT INTO news SELECT 'answered', NEW.id, NULL, NULL
        WHERE OLD.answer IS NULL AND NEW.answer IS NOT NULL;
    INSERT INTO news SELECT 'released', NEW.id, NULL, NULL
        WHERE OLD.state = 'running' AND NEW.state = 'ready';
    INSERT INTO news SELECT IIF(NEW.folded_into IS NULL, 'ended', 'gathered'), NEW.id, NULL,
            COALESCE(NEW.folded_into, NEW.state)
        WHERE OLD.state IN ('queued', 'ready', 'running')
          AND NEW.state IN ('done', 'failed', 'cancelled');
END;

CREATE TEMP TRIGGER new_timer AFTER INSERT ON timers BEGIN
    INSERT INTO news VALUES ('set', NEW.id, NULL, NULL);
END;

CREATE TEMP TRIGGER changed_timer AFTER UPDATE OF fired_at ON timers BEGIN
    INSERT INTO news VALUES ('fired', NEW.id, NULL, NULL);
END;

CREATE TEMP TRIGGER new_pause AFTER INSERT ON memory WHEN NEW.key LIKE 'paused/%' BEGIN
    INSERT INTO news VALUES ('paused', NEW.key, NULL, NULL);
END;

CREATE TEMP TRIGGER ended_pause AFTER DELETE ON memory WHEN OLD.key LIKE 'paused/%' BEGIN
    INSERT INTO news VALUES ('resumed', OLD.key, NULL, NULL);
END;

CREATE TEMP TRIGGER new_step AFTER INSERT ON steps BEGIN
    INSERT INTO news VALUES ('addressed', NEW.job, NEW.number, NULL);
END;

CREATE TEMP TRIGGER changed_step AFTER UPDATE ON steps BEGIN
    INSERT INTO news SELECT 'delivered', NEW.job, NEW.number, NULL
        WHERE json_extract(OLD.step, '$.outcome.message_id') IS NULL
          AND json_extract(NEW.step, '$.outcome.message_id') IS NOT NULL;
END;
"""


@frozen
class Entry:
    at: float
    machine: int
    what: str
    subject: str
    """A message's record, a job, a timer, or a pause's key."""
    number: int | None
    """The message's position, the attempt, or the step."""
    detail: str | None


class Journal:
    def __init__(self, connection, clock):
        self._connection = connection
        self.writer = None
        """The machine whose transaction it is."""
        connection.create_function("now", 0, clock.now)
        connection.create_function("writer", 0, lambda: self.writer)
        connection.executescript(_SCHEMA)

    def entries(self):
        rows = self._connection.execute("SELECT * FROM journal ORDER BY rowid")
        return [Entry(*row) for row in rows]

    def count(self, *kinds):
        sql = f"SELECT COUNT(*) FROM journal WHERE what IN ({', '.join('?' * len(kinds))})"
        return self._connection.execute(sql, kinds).fetchone()[0]
