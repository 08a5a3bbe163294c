"""Finding what there is of a session or a person. It only reads, and for all sessions at once."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from attrs import evolve, frozen

from threadwise.adapters.store.codec import dump, load
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.memory import IS_PAUSE, pause_key
from threadwise.adapters.store.records import reviews, search, sequels
from threadwise.adapters.store.records.rows import among, containing
from threadwise.domain.audit import erasure
from threadwise.domain.audit.conversations import without_recipients
from threadwise.domain.audit.references import Reference
from threadwise.domain.jobs.revisions import revision_id
from threadwise.domain.routing.headings import Heading
from threadwise.domain.routing.keys import join_key

_JSON_OF_JOBS = (("jobs", "id", "address"), ("jobs", "id", "request"), ("steps", "job", "step"))


@frozen
class Subject:
    """Sessions that are the people's alone go whole. In shared ones, their words and the answers do."""

    session: str | None
    people: frozenset[str]
    names: frozenset[str]
    """What goes from the memory: the people, and every session found so far."""


@frozen(kw_only=True)
class Erasable:
    """The keys of rows."""

    subject: Subject
    messages: set[int]
    history: set[int]
    observed: set[int]
    sessions: set[str]
    jobs: set[str]
    notes: list[tuple[str, str, int]]
    memory: list[tuple[str, str]]
    jobs_of_others: set[str]
    """They have the person as a recipient, or quote them."""
    messages_of_others: set[int]
    """They have the person in To or Cc."""
    states: set[str]
    timers: set[str]
    """With the expiry of each open one of the `questions`."""
    questions: set[str]
    timers_of_others: set[str]
    """They have the person as a recipient, or hold their earlier correction."""
    reviews_of_others: set[str]
    """The person is their reviewer."""
    corrections: set[str]
    """Turns whose draft stays, though the person asked for it."""
    pauses: list[tuple[str, str]]
    """The entries of the sessions' own, which `memory` may not find."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(
            messages=len(self.messages),
            lines=len(self.history) + len(self.observed),
            jobs=len(self.jobs),
            routing_entries=len({*self.memory, *self.pauses}),
            states=len(self.states),
            timers=len(self.timers - self.questions),
            questions=len(self.questions | self.reviews_of_others),
        )

    def __bool__(self) -> bool:
        of_others = self.jobs_of_others or self.timers_of_others or self.messages_of_others
        return bool(
            self.counts.total() or self.sessions or self.notes or self.corrections or of_others
        )


def subject(tx: Transaction, session: str | None, person: Reference | None) -> Subject:
    people = frozenset(search.people(tx, person) if person else ())
    return Subject(session, people, people)


def find(tx: Transaction, subject: Subject) -> Erasable:
    people, sessions = list(subject.people), set[str]()
    by_them = among("sender", people)
    their_messages = f"(SELECT seq FROM messages WHERE {by_them})"

    def keys(table: str, key: str, session_column: str, theirs: str | None = None) -> set[Any]:
        in_sessions = dict(_in_sessions(tx, subject, table, key, session_column))
        sessions.update(in_sessions.values())
        found = tx.rows(f"SELECT {key} FROM {table} WHERE {theirs}", *people) if theirs else []
        return {*in_sessions, *(each for (each,) in found)}

    messages = keys("messages", "seq", "session", by_them)
    history = keys("history", "seq", "session", by_them)
    observed = keys("observed", "seq", "scope", by_them)
    jobs = keys("jobs", "id", "session", f"message_seq IN {their_messages}")
    session_rows = keys("sessions", "key", "key")
    states = keys("states", "session", "session") | sequels.states_told_of(tx, subject.people)
    questions = keys("questions", "id", "session", among("asked_by", people))
    questions |= sequels.questions_naming(tx, subject.people)
    timers = keys("timers", "id", "session", by_them)
    about_them, to_them = sequels.timers_naming(tx, subject.people)
    unwritten, corrections = reviews.corrections_by(tx, subject.people)
    jobs |= unwritten | reviews.posts_naming(tx, subject.people)
    drafts, held = reviews.along_with(tx, jobs | questions | timers | about_them)
    jobs |= sequels.existing(tx, "jobs", drafts | held)
    questions |= drafts | sequels.existing(tx, "questions", held)
    reviewed = reviews.reviewed_by(tx, subject.people) - questions
    timers |= about_them | sequels.existing(tx, "timers", questions)
    questions |= sequels.existing(tx, "questions", timers)
    jobs |= sequels.existing(tx, "jobs", set(map(revision_id, questions | reviewed)))
    if subject.session and erasure.is_session(subject.session, is_known=False):
        sessions.add(subject.session)
    subject = evolve(subject, names=subject.names | sessions)
    return Erasable(
        subject=subject,
        messages=messages,
        history=history,
        observed=observed,
        sessions=session_rows,
        jobs=jobs,
        notes=tx.rows(
            f"SELECT scope, kind, seq FROM notes WHERE scope = ? OR seq IN {their_messages}",
            *(subject.session, *people),
        ),
        memory=list(_in_memory(tx, subject)),
        jobs_of_others=set(_jobs_naming(tx, subject.people)) - jobs,
        messages_of_others=set(_mails_to(tx, subject.people)) - messages,
        states=states,
        timers=timers,
        questions=questions,
        timers_of_others=to_them - timers,
        reviews_of_others=reviewed,
        corrections=corrections - jobs,
        pauses=_pauses(tx, sessions),
    )


def _in_sessions(
    tx: Transaction, subject: Subject, table: str, key: str, column: str
) -> Iterator[tuple[Any, str]]:
    patterns = [containing(join_key(name)) for name in subject.people]
    where = f"{column} = ? OR {_like(column, patterns)}"
    sql = f"SELECT {key}, {column} FROM {table} WHERE {where}"
    for found, session in tx.rows(sql, subject.session, *patterns):
        if session == subject.session or erasure.is_theirs(session, subject.people):
            yield found, session


def _in_memory(tx: Transaction, subject: Subject) -> Iterator[tuple[str, str]]:
    """A person's sessions have their name in them, so SQL need look for no more than that."""
    sought = [*subject.people, *filter(None, [subject.session])]
    spellings = {each for name in sought for each in erasure.spellings(name)}
    in_key = list(map(containing, spellings))
    in_value = [*map(_in_json, sought), *(containing(join_key(p).lower()) for p in subject.people)]
    where = f"{_like('key', in_key)} OR {_like('LOWER(value)', in_value)}"
    for account, key, stored in tx.rows(
        f"SELECT account, key, value FROM memory WHERE {where}", *in_key, *in_value
    ):
        if erasure.without(subject.names, key, value := json.loads(stored)) != value:
            yield account, key


def _pauses(tx: Transaction, sessions: set[str]) -> list[tuple[str, str]]:
    theirs = set(map(pause_key, sessions))
    entries = tx.rows(f"SELECT account, key FROM memory WHERE {IS_PAUSE}")
    return [(account, key) for account, key in entries if key in theirs]


def _mails_to(tx: Transaction, people: frozenset[str]) -> Iterator[int]:
    patterns = list(map(_in_json, people))
    sql = f"SELECT seq, heading FROM messages WHERE {_like('LOWER(heading)', patterns)}"
    for seq, stored in tx.rows(sql, *patterns):
        if without_recipients(heading := load(stored, Heading), people) != heading:
            yield seq


def _jobs_naming(tx: Transaction, people: frozenset[str]) -> Iterator[str]:
    patterns = list(map(_in_json, people))
    for table, job, column in _JSON_OF_JOBS:
        where = _like(f"LOWER({column})", patterns)
        for job_id, stored in tx.rows(
            f"SELECT {job}, {column} FROM {table} WHERE {where}", *patterns
        ):
            if rewritten(people, stored):
                yield job_id
    for job_id, *texts in tx.rows(
        "SELECT id, error, fault FROM jobs WHERE COALESCE(error, fault) != ''"
    ):
        if any(text and erasure.unnamed(people, text) != text for text in texts):
            yield job_id


def rewritten(people: frozenset[str], stored: str | None) -> str | None:
    """A job's JSON without the people, or None if it stays as it is."""
    value = json.loads(stored or "null")
    rest = erasure.without(people, "", value)
    return dump(rest) if rest and rest != value else None


def _like(column: str, patterns: list[str]) -> str:
    return " OR ".join([f"{column} LIKE ? ESCAPE '!'"] * len(patterns)) or "1 = 0"


def _in_json(name: str) -> str:
    return containing(json.dumps(name).lower())
