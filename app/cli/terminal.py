"""Reports as lines of text. Other people's words can add no line and no escape."""

import json
from collections.abc import Iterable, Iterator

from threadwise.app.cli.errors import tell
from threadwise.app.logs import printable
from threadwise.app.operations.reports import duration, flat
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json

_CAUSES = {
    "choice": " after a choice",
    "timer": " of a timer",
    "expiry": " after an expiry",
    "correction": " after a correction",
}
_DRAFT_OUTCOMES = {
    "approved": "was approved by {by}",
    "sent_by_hand": "was sent by hand from the mailbox",
    "discarded": "was discarded by {by}",
    "rewritten": "was sent back to be rewritten by {by}",
    "expired": "expired",
    "withdrawn": "was withdrawn",
}


def show(report: Json, lines: Iterable[str], *, as_json: bool) -> None:
    for line in [json.dumps(report)] if as_json else map(printable, lines):
        print(line)


def complain(*lines: str) -> None:
    tell("error", lines)


def warn(*lines: str) -> None:
    """Of what does not make the command fail."""
    tell("warning", lines)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def job_lines(job: Json) -> Iterator[str]:
    attempts = f" after {job['attempts']} attempts" if job["attempts"] > 1 else ""
    due = f", due at {job['due_at']}" if job["due_at"] else ""
    cause = _CAUSES.get(job["caused_by"], "")
    yield f"{job['kind']} {job['id']}{cause}: {job['state'].replace('_', ' ')}{attempts}{due}"
    if job["agent"]:
        yield f"  agent: {job['agent']}"
    if job["is_message_deleted"]:
        yield "  its message was deleted"
    if job["kind"] in ("send", "draft") and job["session"]:
        yield f"  session: {job['session']}"
    yield from indented(_fate_lines(job))
    for sent in job["sent"]:
        edits = f", edited {counted(sent['edits'], 'time')}" if sent["edits"] else ""
        yield f"  {sent['state']}{' as ' + sent['id'] if sent['id'] else ''}{edits}"
        yield f'    "{one_line(" ".join([sent["text"], *sent["files"]]), 70)}"'
        yield from (f"    {name}: {value}" for name, value in flat(sent["where"]))
        if sent["detail"]:
            yield f"    the server said: {sent['detail']}"
    if job["question"]:
        yield f"  its question {question_line(job['question'])}"


def _fate_lines(job: Json) -> Iterator[str]:
    if job["draft"]:
        yield f"its draft {_draft_line(job['draft'])}"
    if job["error"]:
        yield f"error: {job['error']}"
    if job["is_withheld"]:
        yield "a notice to the sender was withheld (see review and failure_notices)"
    elif (job["kind"], job["state"], job["sent"], job["error"]) == ("turn", "done", [], None):
        yield "the agent had nothing to say"


def _draft_line(draft: Json) -> str:
    waited = duration(draft["waited_seconds"])
    if draft["state"] == "waiting":
        return f"has waited {waited} for review, since {draft['since']}"
    outcome = _DRAFT_OUTCOMES[draft["state"]].format(by=_who(draft))
    return f"{outcome} at {draft['closed_at']}, after {waited}"


def pause_line(pause: Json) -> str:
    note = f': "{one_line(pause["note"], 200)}"' if pause["note"] else ""
    return f"paused by {_who(pause)} since {pause['since']}{note}"


def _who(facts: Json) -> str:
    name, by = one_line(facts["by_name"] or "", 60), facts["by"]
    return f"{name} ({by})" if name and name != by else str(by)


def question_line(question: Json) -> str:
    if question["state"] == "open":
        who = one_line(", ".join(question["who"]))
        return f"is open until {question['expires_at']}, for {who} to decide"
    if question["state"] == "decided":
        by = f"{one_line(question['by_name'] or '', 60)} ({question['by']})"
        return f'was decided at {question["closed_at"]} by {by}: "{one_line(question["option"])}"'
    ending = "expired" if question["state"] == "expired" else "was withdrawn"
    return f"{ending} at {question['closed_at']}"


def trouble_lines(job: Json) -> Iterator[str]:
    yield f"{job['id']}  {job['kind']} on {job['account']}, {job['created_at']}, {job['state']}"
    yield f"  {job['error']}"
    if job["can_be_retried"] and job["caused_by"] in ("choice", "expiry"):
        yield "  it follows a question, and may have acted already"
