"""Records as plain JSON. `--json` prints these, and the terminal and the inspector draw them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from attrs import asdict

from threadwise.app.operations.platforms import checklists, read_reference
from threadwise.domain.audit.checks import checks_met
from threadwise.domain.audit.drafts import outcome as draft_outcome
from threadwise.domain.audit.drafts import progress
from threadwise.domain.audit.records import (
    AccountStatus,
    DraftRecord,
    JobRecord,
    MessageTrace,
    PauseRecord,
    QuestionRecord,
    TimerRecord,
    WaitingDraft,
)
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Rejected, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.pausing import UNTIL_RESUMED
from threadwise.domain.routing.pauses import Paused
from threadwise.ports.records import Records

_LISTED = 20
_WAITING_LISTED = 1_000
_STATES = {Delivered: "delivered", Rejected: "rejected", NotSent: "not sent yet"}
_NOT_A_PLACE = ("attach", "postscript", "auto_submitted", "references", "message_id", "is_draft")


async def status(records: Records, names: Sequence[str]) -> Json:
    states = await records.accounts(names)
    troubles = await records.troubles(names, _LISTED)
    return {
        "ok": all(state.health == "listening" for state in states),
        "accounts": list(map(_account, states)),
        "failed": list(map(job, troubles.failed)),
        "delayed": list(map(job, troubles.delayed)),
        "unauthenticated": [
            asdict(sender) | {"latest_at": time(sender.latest_at)}
            for sender in troubles.unauthenticated
        ],
        "drafts": list(map(_waiting_draft, await records.waiting_drafts(_WAITING_LISTED))),
        "paused": list(map(pause, (await records.paused())[:_WAITING_LISTED])),
    }


def _account(state: AccountStatus) -> Json:
    return {
        "name": state.name,
        "health": state.health,
        "problem": state.problem,
        "agent_problem": state.agent_fault,
        "last_contact_at": time(state.last_contact_at),
        "last_message_at": time(state.last_message_at),
        "lag_seconds": round(state.lag_seconds, 1),
        "waiting_turns": state.waiting_turns,
        "delayed_turns": state.delayed_turns,
        "waiting_deliveries": state.waiting_deliveries,
        "failed": state.failed,
        "bounced": state.bounced,
        "timers": state.timers,
        "open_questions": state.open_questions,
        "scheduled_sends": state.scheduled_sends,
        "waiting_drafts": state.waiting_drafts,
        "paused_sessions": state.paused_sessions,
    }


def _waiting_draft(draft: WaitingDraft) -> Json:
    return {
        "id": draft.id,
        "account": draft.account,
        "session": draft.session,
        "since": time(draft.since),
        "waited_seconds": round(draft.waited_seconds),
        "headers": dict(draft.letter.headers) if draft.letter else {},
    }


def pause(record: PauseRecord) -> Json:
    return {"account": record.account, "session": record.session, **paused(record.paused)}


def paused(facts: Paused) -> Json:
    return asdict(facts) | {"since": time(facts.since)}


async def why(records: Records, reference: str, last: int) -> Json:
    found = await records.find(read_reference(reference), last)
    return {
        "messages": list(map(message, found.traces)),
        "sends": list(map(job, found.sends)),
    }


def message(trace: MessageTrace) -> Json:
    record = trace.message
    checks = checks_met(record.reason, record.facts, checklists())
    return {
        "id": record.message_id,
        "account": record.account,
        "sender": record.sender,
        "sender_name": record.sender_name,
        "channel": record.channel,
        "thread": record.thread or None,
        "received_at": time(record.received_at),
        "text": trace.text,
        "checks": list(map(asdict, checks)),
        "authentication": record.facts.get("authentication", []),
        "verdict": record.verdict,
        "reason": record.reason,
        "setting": checks[-1].setting,
        "session": record.session,
        "jobs": list(map(job, trace.jobs)),
        "question": _question(trace.answers),
        "gathered_into": trace.gathered_into,
        "timers": list(map(_timer, trace.timers)),
        "paused": pause(trace.pause) if trace.pause else None,
    }


def _timer(timer: TimerRecord) -> Json:
    overdue = {"waits_for_resume": True} if timer.due_at == UNTIL_RESUMED else {}
    return {"due_at": time(timer.due_at), "note": timer.note, **overdue}


def job(record: JobRecord) -> Json:
    return {
        "id": record.id,
        "kind": "draft" if record.places_draft else record.kind,
        "account": record.account,
        "session": record.session,
        "message_id": record.message_id,
        "created_at": time(record.created_at),
        "state": progress(record),
        "due_at": time(record.due_at) if record.state == "ready" else None,
        "attempts": record.attempts,
        "error": record.error or record.fault,
        "can_be_retried": record.can_be_retried,
        "sent": _sent(record.steps),
        "caused_by": record.caused_by if record.kind == "turn" else None,
        "agent": record.agent,
        "is_message_deleted": bool(record.is_retracted),
        "question": _question(record.question),
        "is_withheld": bool(record.is_withheld),
        "draft": _draft(record.draft) if record.draft else None,
    }


def _draft(record: DraftRecord) -> Json:
    question = record.question
    return {
        "state": draft_outcome(record),
        "since": time(question.created_at),
        "waited_seconds": round(record.waited_seconds),
        "closed_at": time(question.closed_at),
        "by": question.chosen_by,
        "by_name": question.chosen_by_name,
    }


def _question(record: QuestionRecord | None) -> Json | None:
    if record is None:
        return None
    return {
        "id": record.id,
        "post_id": record.post_id,
        "options": list(record.options),
        "who": list(record.who),
        "asked_at": time(record.created_at),
        "expires_at": time(record.expires_at),
        "state": record.closing or "open",
        "closed_at": time(record.closed_at),
        "option": record.chosen,
        "by": record.chosen_by,
        "by_name": record.chosen_by_name,
    } | ({"draft_id": record.draft_id} if record.draft_id else {})


def _sent(steps: Sequence[Step]) -> list[Json]:
    """One entry for each message or reaction. Its edits and its deletion are folded into it."""
    entries: list[Json] = []
    for step in steps:
        if step.action in (Action.POST, Action.REACT):
            entries.append(_posted(step))
        for entry in entries:
            if step.message_id and entry["id"] == step.message_id:
                entry.update(_changed(entry, step))
    return entries


def _posted(step: Step) -> Json:
    outcome = step.outcome
    state = _STATES.get(type(outcome), "unknown") if outcome else "under way"
    is_placed = isinstance(outcome, Delivered) and step.envelope.get("is_draft")
    return {
        "id": outcome.message_id if isinstance(outcome, Delivered) else None,
        "kind": "reaction" if step.action is Action.REACT else step.part.kind,
        "state": "placed in the drafts folder" if is_placed else state,
        "detail": outcome.detail if outcome else "",
        "where": {k: v for k, v in step.envelope.items() if v and k not in _NOT_A_PLACE},
        "text": step.part.text,
        "files": [file.name for file in step.part.files],
        "edits": 0,
    }


def _changed(entry: Json, step: Step) -> Json:
    if not isinstance(step.outcome, Delivered):
        return {"detail": step.outcome.detail if step.outcome else ""}
    if step.action is Action.DELETE:
        return {"state": "deleted"}
    return {"text": step.part.text, "edits": entry["edits"] + step.earlier_edits + 1}


def flat(where: Json) -> Iterator[tuple[str, str]]:
    """An envelope's fields in the platform's own names, one level deep."""
    for name, value in where.items():
        match value:
            case {"event_id": str(only), **rest} if not rest:
                yield name, only
            case dict():
                yield from flat(value)
            case list():
                yield name, ", ".join(map(str, value))
            case _:
                yield name, str(value).lower() if isinstance(value, bool) else str(value)


def duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
