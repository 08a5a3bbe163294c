"""What search knows of messages and sends, read a page at a time."""

from collections import defaultdict
from collections.abc import Sequence

from attrs import Factory, define

from threadwise.adapters.store.codec import load_if_whole
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.records import rows
from threadwise.adapters.store.records.rows import among
from threadwise.domain.audit import terms
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, HistoryEntry
from threadwise.domain.delivery.steps import Step
from threadwise.domain.routing.effects import Request


@define
class _Sources:
    names: list[str] = Factory(list)
    texts: list[str] = Factory(list)


def read(tx: Transaction, ids: Sequence[int]) -> dict[int, str]:
    """The terms of each document that has any."""
    found: dict[int, _Sources] = defaultdict(_Sources)
    records = rows.messages(tx, f"{among('seq', ids)} AND {rows.SHOWN}", *ids)
    headings = rows.headings(tx, records)
    for record in records:
        its, heading = found[record.seq], headings[record.seq]
        its.names += [record.sender_name, heading.sender_name, heading.channel_name]
        its.names += [*heading.to, *heading.cc]
        its.texts += [record.sender, record.channel, record.reason]
        its.texts += [heading.subject, heading.opening, *heading.files]
    _add_transcripts(tx, records, found)
    _add_jobs(tx, records, [-each for each in ids if each < 0], found)
    return {id_: terms.document(its.names, its.texts) for id_, its in found.items()}


def _add_transcripts(
    tx: Transaction, records: Sequence[MessageRecord], found: dict[int, _Sources]
) -> None:
    seqs, sessions = [each.seq for each in records], list({each.session for each in records})
    observed = tx.rows(f"SELECT seq, entry FROM observed WHERE {among('seq', seqs)}", *seqs)
    said = tx.rows(
        f"""SELECT message_seq, entry FROM history WHERE {among("session", sessions)}
            AND {among("message_seq", seqs)} AND {rows.SAID_BY_SENDER}""",
        *(*sessions, *seqs),
    )
    lines: list[tuple[int, Context | HistoryEntry | None]] = [
        *((seq, load_if_whole(entry, Context)) for seq, entry in observed),
        *((seq, load_if_whole(entry, HistoryEntry)) for seq, entry in said),
    ]
    for seq, line in lines:
        if line:
            found[seq].names.append(line.sender_name)
            found[seq].texts.append(line.text)


def _add_jobs(
    tx: Transaction, records: Sequence[MessageRecord], sends: list[int], found: dict[int, _Sources]
) -> None:
    ids = list({id_ for each in records for id_ in (each.id, each.message_id)})
    jobs = tx.rows(
        f"""SELECT id, COALESCE(message_seq, -seq), error, request, answer FROM jobs
            WHERE {among("message_id", ids)} OR {among("seq", sends)}""",
        *(*ids, *sends),
    )
    of_job = {}
    for job_id, document, error, stored_request, stored_answer in jobs:
        if document not in found and -document not in sends:
            continue
        its = of_job[job_id] = found[document]
        its.texts += [job_id, error or ""]
        if request := load_if_whole(stored_request, Request):
            message = request.message
            its.names += [message.sender_name, *message.to, *message.cc]
            text = with_file_names(message.text, message.files or request.remote_files)
            its.texts += [request.conversation.title, text]
        if answer := load_if_whole(stored_answer, Answer):
            its.texts.append(answer.text)
    sql = f"SELECT job, step FROM steps WHERE {among('job', list(of_job))}"
    for job_id, stored in tx.rows(sql, *of_job):
        if step := load_if_whole(stored, Step):
            its, envelope = of_job[job_id], step.envelope
            its.names += [str(envelope.get(name) or "") for name in ("to", "cc")]
            its.texts += [step.part.text, str(envelope.get("subject") or "")]
            its.texts += [file.name for file in step.part.files]
