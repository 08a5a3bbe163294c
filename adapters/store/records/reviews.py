"""Finding a person in reviews, and taking a reviewer out of them.

1. A draft, its question and the job that shows it go together.
2. A waiting draft that names someone goes whole, since it leaves as it was shown or not at all.
3. A reviewer's going changes no draft. Their name and their corrections go, and what they chose holds.
"""

import json
from collections.abc import Set

from attrs import evolve

from threadwise.adapters.store.codec import dump, dump_with_files, load_if_whole
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records.rows import among, containing
from threadwise.domain.audit import erasure
from threadwise.domain.conversation.drafts import OPTIONS
from threadwise.domain.routing.effects import Request


def posts_naming(tx: Transaction, people: Set[str]) -> set[str]:
    """The jobs that show reviewers a draft, a failure or a hand-over."""
    sql = """SELECT id, answer, step FROM jobs LEFT JOIN steps ON job = id
             WHERE kind = 'send' AND SUBSTR(lane, 1, 8) = 'reviews ' AND LOWER(
                 COALESCE(answer, '') || COALESCE(step, '')) LIKE ? ESCAPE '!'"""
    return {
        job_id
        for name in people
        for job_id, *stored in tx.rows(sql, containing(json.dumps(name)[1:-1].lower()))
        if erasure.mentions(people, [json.loads(each or "null") for each in stored])
    }


def along_with(tx: Transaction, ids: Set[str]) -> tuple[set[str], set[str]]:
    """The reviews that have a part among these jobs, timers and questions, and their held jobs."""
    sql = "SELECT id, draft_id, closing FROM questions WHERE draft_id IS NOT NULL"
    found = [row for row in tx.rows(sql) if row[0] in ids or row[1] in ids]
    return {row[0] for row in found}, {held for _, held, closing in found if closing is None}


def reviewed_by(tx: Transaction, people: Set[str]) -> set[str]:
    """The reviews that they may decide or have decided, or whose correction names them."""
    sql = "SELECT id, who, chosen, chosen_by FROM questions WHERE draft_id IS NOT NULL"
    return {
        question_id
        for question_id, who, *texts in (tx.rows(sql) if people else ())
        if people & {*json.loads(who)} or erasure.mentions(people, texts)
    }


def sessions_corrected_by(tx: Transaction, people: Set[str]) -> set[str]:
    sql = f"""SELECT session FROM questions WHERE draft_id IS NOT NULL
              AND {among("chosen_by", list(people))} AND NOT {among("chosen", OPTIONS)}"""
    return {session for (session,) in tx.rows(sql, *people, *OPTIONS)}


def corrections_by(tx: Transaction, people: Set[str]) -> tuple[set[str], set[str]]:
    """The turns that their corrections caused: those that have no draft yet, and the others."""
    unwritten, written = set[str](), set[str]()
    sql = """SELECT id, request, answer LIKE ? ESCAPE '!' FROM jobs
             WHERE caused_by = 'correction' AND request IS NOT NULL"""
    for job_id, stored, has_draft in tx.rows(sql, containing('"is_frozen":true')) if people else ():
        if (request := load_if_whole(stored, Request)) and request.message.sender in people:
            (written if has_draft else unwritten).add(job_id)
    return unwritten, written


def scrub_review(tx: Transaction, people: Set[str], question_id: str) -> None:
    sql = "SELECT who, chosen, chosen_by, chosen_by_name FROM questions WHERE id = ?"
    for who, chosen, by, by_name in tx.rows(sql, question_id):
        if chosen not in OPTIONS and erasure.mentions(people, [chosen, by]):
            chosen = erasure.FORGOTTEN
        tx.run(
            "UPDATE questions SET who = ?, chosen = ?, chosen_by = ?, chosen_by_name = ? WHERE id = ?",
            dump([each for each in json.loads(who) if each not in people]),
            chosen,
            *((erasure.FORGOTTEN, "") if by in people else (by, by_name)),
            question_id,
        )


def scrub_correction(tx: Transaction, job_id: str) -> None:
    """The agent is not asked again, so the turn needs only the mail that it answers."""
    stored = tx.value("SELECT request FROM jobs WHERE id = ?", job_id)
    if request := load_if_whole(stored, Request):
        rest = dump_with_files(tx, job_id, evolve(request, message=request.asked, context=()))
        tx.run("UPDATE jobs SET request = ? WHERE id = ?", rest, job_id)
