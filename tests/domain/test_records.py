import pytest

from threadwise.app.operations.platforms import read_reference
from threadwise.domain.audit.records import AccountStatus, JobRecord, MessageRecord

POST = "w8nq4xk1ztyb5c3d7e9fhjmpra"


def message(**facts):
    empty = dict.fromkeys(["account", "channel", "thread", "verdict", "reason"], "")
    return MessageRecord(
        seq=1, id="record", sender="u1", session=None, facts=facts, received_at=0, **empty
    )


def job(state, kind="turn", error=None):
    unset = dict.fromkeys(["session", "message_id", "message_seq", "fault"])
    zero = dict.fromkeys(["attempts", "created_at", "due_at"], 0)
    return JobRecord(
        id="j",
        kind=kind,
        account="a",
        state=state,
        error=error,
        steps=(),
        **unset,
        **zero,
    )


def test_a_record_goes_by_the_id_and_name_that_people_know():
    assert (message().message_id, message().sender_name) == ("record", "u1")
    known = message(id="<1@x>", username="ann")
    assert (known.message_id, known.sender_name) == ("<1@x>", "ann")


@pytest.mark.parametrize(
    ("state", "error", "progress", "is_open"),
    [
        ("queued", None, "waiting", True),
        ("ready", None, "waiting", True),
        ("running", None, "running", True),
        ("done", None, "done", False),
        ("done", "550 no such user", "bounced", False),
        ("failed", "the agent raised", "failed", False),
        ("cancelled", None, "cancelled", False),
    ],
)
def test_a_jobs_progress(state, error, progress, is_open):
    assert (job(state, error=error).progress, job(state).is_open) == (progress, is_open)


def test_only_a_failed_turn_or_send_can_be_retried():
    assert {
        (state, kind)
        for state in ("ready", "running", "done", "failed", "cancelled")
        for kind in ("turn", "send", "notice")
        if job(state, kind).can_be_retried
    } == {("failed", "turn"), ("failed", "send")}


@pytest.mark.parametrize(
    ("listening", "sending", "health", "problem"),
    [
        (None, None, "listening", None),
        ("starting", None, "starting", None),
        ("refused", None, "down", "refused"),
        (None, "451", "cannot_send", "451"),
        ("refused", "451", "down", "refused"),
        ("starting", "451", "starting", "451"),
    ],
)
def test_an_accounts_health_names_its_worst_problem(listening, sending, health, problem):
    faults = {"name": "a", "listening_fault": listening, "sending_fault": sending}
    status = AccountStatus(is_held=True, **faults)
    assert (status.health, status.problem) == (health, problem)
    assert AccountStatus(**faults).health == "stopped"


@pytest.mark.parametrize(
    ("pasted", "ids"),
    [
        ("https://matrix.to/#/!r:example.org/$abc?via=example.org", ["$abc"]),
        ("https://matrix.to/#/%21r%3Aexample.org/%24a%2Fb", ["$a/b"]),
        ("https://chat.example.org/#/room/#ops:example.org/$abc", ["$abc"]),
        ("matrix:roomid/r:example.org/e/a%2Fb?via=example.org", ["$a/b"]),
        (f"https://chat.example.org/team/pl/{POST}", [POST]),
        (f"https://chat.example.org/team/threads/{POST}?view=1", [POST]),
        ("  Message-ID: <X1@example.X>\n", ["<X1@example.X>"]),
        ("mid:X1@example.X", ["X1@example.X", "<X1@example.X>"]),
        ("a\0\ud800", ["a\ufffd\ufffd", "<a\ufffd\ufffd>"]),
        ("https://matrix.to/#/!r/$a%00", ["$a\ufffd"]),
    ],
)
def test_a_message_can_be_named_by_its_id_its_header_or_a_link(pasted, ids):
    assert read_reference(pasted).message_ids == ids


@pytest.mark.parametrize(
    ("pasted", "names"),
    [
        ("https://matrix.to/#/%40Ann%3Aexample.org?via=x", ["@Ann:example.org"]),
        ("https://chat.example.org/#/user/@ann:example.org", ["@ann:example.org"]),
        ("@Ann:example.org", ["@Ann:example.org"]),
        ("From: Ann <Ann@Example.org>, Bo <bo@example.org>", ["ann@example.org"]),
        ("bo@example.org <ann@example.org>", ["ann@example.org"]),
        ("mailto:Ann@example.org", ["Ann@example.org", "ann@example.org"]),
        ("ann@example.org", ["ann@example.org"]),
        ("@Ann", ["@Ann", "ann"]),
        ("<nobody>", ["<nobody>"]),
        ("@", ["@"]),
    ],
)
def test_a_person_can_be_named_by_id_address_username_or_link(pasted, names):
    assert read_reference(pasted).senders == names
