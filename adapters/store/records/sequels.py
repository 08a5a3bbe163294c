"""Finding a person in the states, timers and questions of sessions that are not theirs alone."""

import json
from collections.abc import Set

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import reviews
from threadwise.adapters.store.records.rows import among, containing
from threadwise.domain.audit import erasure


def states_told_of(tx: Transaction, people: Set[str]) -> set[str]:
    """An agent may keep in its state whatever it was told, so that goes whole.

    Of what reviewers write, on an account of their own, it is told only corrections.
    """
    by_them = among("sender", list(people))
    corrected = list(reviews.sessions_corrected_by(tx, people))
    told = tx.rows(
        f"""SELECT session FROM states WHERE (account, session) IN (
                SELECT account, session FROM history WHERE {by_them} UNION
                SELECT account, session FROM messages WHERE {by_them} AND verdict = 'answer')
            OR {among("session", corrected)}""",
        *(*people, *people, *corrected),
    )
    sql = "SELECT session, value FROM states WHERE LOWER(value) LIKE ? ESCAPE '!'"
    return {session for (session,) in told} | {
        session
        for name in people
        for session, value in tx.rows(sql, containing(json.dumps(name)[1:-1].lower()))
        if erasure.mentions(people, json.loads(value))
    }


def questions_naming(tx: Transaction, people: Set[str]) -> set[str]:
    sql = "SELECT id, who, options, post_text, chosen, chosen_by FROM questions WHERE draft_id IS NULL"
    return {
        question_id
        for question_id, who, options, *texts in (tx.rows(sql) if people else ())
        if erasure.mentions(people, [json.loads(who), json.loads(options), *texts])
    }


def timers_naming(tx: Transaction, people: Set[str]) -> tuple[set[str], set[str]]:
    """Those whose note, data or draft names them, and those that only have them as a recipient."""
    about_them, to_them = set(), set()
    sql = """SELECT id, address, request FROM timers
             WHERE fired_at IS NULL AND LOWER(address || request) LIKE ? ESCAPE '!'"""
    for name in people:
        for timer_id, *stored in tx.rows(sql, containing(json.dumps(name)[1:-1].lower())):
            address, request = both = list(map(json.loads, stored))
            words = [request["message"].get("text"), request.get("choice"), request.get("draft")]
            if erasure.mentions(people, words):
                about_them.add(timer_id)
            elif [erasure.without(people, "", each) or each for each in (address, request)] != both:
                to_them.add(timer_id)
    return about_them, to_them


def existing(tx: Transaction, table: str, ids: Set[str]) -> set[str]:
    return {each for each in ids if tx.value(f"SELECT 1 FROM {table} WHERE id = ?", each)}
