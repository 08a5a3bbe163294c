"""The order in which things became durable, which is what settles every race.

Triggers write it, so it rolls back with a transaction, and does not depend on how the store's code
groups its writes. It tells when something happened. What should follow is for the model to say.
"""

from attrs import frozen

_SCHEMA = """
CREATE TEMP TABLE journal (at, what, subject, number, detail);

CREATE TEMP TRIGGER received AFTER INSERT ON messages BEGIN
    INSERT INTO journal VALUES (now(), 'received', NEW.id, NEW.seq, NEW.account); END;

CREATE TEMP TRIGGER queued AFTER INSERT ON jobs BEGIN
    INSERT INTO journal VALUES (now(), 'queued', NEW.id, NEW.message_seq, NEW.kind); END;

CREATE TEMP TRIGGER claimed AFTER UPDATE ON jobs WHEN NEW.fence > OLD.fence BEGIN
    INSERT INTO journal VALUES (now(), 'claimed', NEW.id, NEW.attempts, NULL); END;

CREATE TEMP TRIGGER answered AFTER UPDATE ON jobs
WHEN OLD.answer IS NULL AND NEW.answer IS NOT NULL BEGIN
    INSERT INTO journal VALUES (now(), 'answered', NEW.id, NEW.attempts, NULL); END;

CREATE TEMP TRIGGER addressed AFTER INSERT ON steps BEGIN
    INSERT INTO journal VALUES (now(), 'addressed', NEW.job, NEW.number, NULL); END;

CREATE TEMP TRIGGER delivered AFTER UPDATE ON steps
WHEN json_extract(OLD.step, '$.outcome.message_id') IS NULL
 AND json_extract(NEW.step, '$.outcome.message_id') IS NOT NULL BEGIN
    INSERT INTO journal VALUES (now(), 'delivered', NEW.job, NEW.number, NULL); END;

CREATE TEMP TRIGGER ended AFTER UPDATE ON jobs
WHEN NEW.state != OLD.state AND NEW.state IN ('done', 'failed', 'cancelled') BEGIN
    INSERT INTO journal VALUES (now(), 'ended', NEW.id, NULL, NEW.state); END;
"""


@frozen
class Entry:
    at: float
    what: str
    subject: str
    """A message's record, or a job."""
    number: int | None
    """The message's position, the attempt, or the step."""
    detail: str | None


class Journal:
    def __init__(self, connection, clock):
        self._connection = connection
        connection.create_function("now", 0, clock.now)
        connection.executescript(_SCHEMA)

    def entries(self):
        rows = self._connection.execute("SELECT * FROM journal ORDER BY rowid")
        return [Entry(*row) for row in rows]

    def count(self, *kinds):
        sql = "SELECT COUNT(*) FROM journal WHERE what = ?"
        return sum(self._connection.execute(sql, [kind]).fetchone()[0] for kind in kinds)
