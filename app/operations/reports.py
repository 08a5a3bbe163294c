"""Records as plain JSON. `--json` prints these, and the terminal and the inspector draw them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from attrs import asdict

from threadwise.domain.audit.checks import checks_met
from threadwise.domain.audit.records import JobRecord, MessageTrace
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Rejected, Step
from threadwise.domain.inputs.wire import Json

_STATES = {Delivered: "delivered", Rejected: "rejected", NotSent: "not sent yet"}
_NOT_A_PLACE = ("attach", "postscript", "auto_submitted", "references", "message_id")


def message(trace: MessageTrace) -> Json:
    record = trace.message
    checks = checks_met(record.reason, record.facts)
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
    }


def job(record: JobRecord) -> Json:
    return {
        "id": record.id,
        "kind": record.kind,
        "account": record.account,
        "session": record.session,
        "message_id": record.message_id,
        "created_at": time(record.created_at),
        "state": record.progress,
        "due_at": time(record.due_at) if record.state == "ready" else None,
        "attempts": record.attempts,
        "error": record.error or record.fault,
        "can_be_retried": record.can_be_retried,
        "sent": _sent(record.steps),
    }


def _sent(steps: Sequence[Step]) -> list[Json]:
    """One entry for each message. Its edits and its deletion are folded into it."""
    entries: list[Json] = []
    for step in steps:
        if step.action is Action.POST:
            entries.append(_posted(step))
        for entry in entries:
            if step.message_id and entry["id"] == step.message_id:
                entry.update(_changed(entry, step))
    return entries


def _posted(step: Step) -> Json:
    outcome = step.outcome
    return {
        "id": outcome.message_id if isinstance(outcome, Delivered) else None,
        "kind": step.part.kind,
        "state": _STATES.get(type(outcome), "unknown") if outcome else "under way",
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
    return {"text": step.part.text, "edits": entry["edits"] + 1}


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


def time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
