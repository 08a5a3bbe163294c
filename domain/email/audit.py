"""Mail's part in `why` and `replay`."""

import re
from collections.abc import Iterator, Sequence

from attrs import evolve

from threadwise.domain.audit.checks import ALLOWED, SENDER, Check, Checklist
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Replayed, Replayer, as_recorded
from threadwise.domain.email import threads
from threadwise.domain.email.addresses import mailboxes
from threadwise.domain.email.admission import is_from_staff
from threadwise.domain.email.facts import from_facts
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import hooks
from threadwise.domain.routing.verdict import Reason, Verdict, ignore, observe

_HEADER_NAME = re.compile(r"^(?:message-id|from|mailto|mid):\s*", re.IGNORECASE)
_OF_STAFF = (Reason.TAKEN_OVER, Reason.STAFF_COMMAND)
_IN_ORDER = {
    **SENDER,
    Reason.LIST_MAIL: Check(
        "Is it bulk mail, or from a list that is not allowed?", True, "allow_lists"
    ),
    Reason.UNCLEAR_SENDER: Check("Does From, or the list that rewrote it, name one sender?", False),
    **ALLOWED,
    Reason.NOT_AUTHENTICATED: Check(
        "Is From believed: a trusted server vouches for it, or none has to?",
        False,
        "trusted_authserv_ids",
    ),
    Reason.DIRECT: Check("Is it mail for the bot, then?", True),
}
_BY_THEMSELVES = {
    Reason.BOUNCE: Check("Is it a bounce?", True),
    Reason.REACTION: Check("Is it a reaction? That starts no turn.", True),
    Reason.RECALL: Check("Does it recall an earlier mail? That starts no turn.", True),
    Reason.CALENDAR_RESPONSE: Check("Is it a calendar's response? That starts no turn.", True),
    Reason.TAKEN_OVER: Check("Is it from staff, and to an outsider?", True, "staff"),
    Reason.STAFF_COMMAND: Check("Is it a `!pause` or `!resume` from staff?", True, "staff"),
    Reason.ANSWERED_BY_HAND: Check("Did a person send it from the bot's mailbox?", True),
    Reason.DRAFT_SENT: Check("Is it a draft that a person has sent?", True, "review"),
    Reason.DRAFT_VANISHED: Check("Has a draft that waited left its folder?", True, "review"),
    Reason.TOO_LARGE: Check(
        "Is it within the limits on size and nesting?", False, "max_mail_bytes"
    ),
}


def message_ids(pasted: str) -> list[str]:
    """Any text may be a Message-ID without its brackets."""
    value = _HEADER_NAME.sub("", pasted)
    return [value, f"<{value.strip('<>')}>"]


def senders(pasted: str) -> list[str]:
    value = _HEADER_NAME.sub("", pasted)
    if "<" in value:
        return [canonical(mailbox.address) for mailbox in mailboxes(value)][:1]
    return [value] if ":" in value else [value, canonical(value)]  # in other ids, case counts


def _replay(records: Sequence[MessageRecord], policy: EmailPolicy) -> Iterator[Replayed]:
    memory: Json = {}
    by_gmail = policy.session_keying == "gmail_thread_id"
    for record in records:
        if record.reason == Reason.TOO_LARGE:
            continue
        mail = from_facts(record.sender, record.facts)
        # The recorded thread is better, where it holds: it drew on the bot's own mail too.
        holds = by_gmail == record.facts.get("threaded_by_gmail", False)
        thread = record.thread if holds else threads.find_thread(mail, policy, memory)
        if "is_copy" in record.facts or (
            record.reason in _OF_STAFF and is_from_staff(mail, policy)
        ):
            yield as_recorded(record)
            continue
        try:
            decision, session = EmailRules(policy).admit(mail), None
            if decision.verdict is not Verdict.IGNORE:
                session = hooks.key_of(evolve(mail, thread=thread), policy, threads.session_key)
                memory |= threads.index(thread, mail.sender, threads.links(mail, policy), memory)
        except hooks.PolicyError:
            decision, session = ignore(Reason.POLICY_ERROR), None
        if decision.verdict is Verdict.ANSWER and record.reason == Reason.PAUSED:
            decision = observe(Reason.PAUSED)
        is_choice = "question" in record.facts and decision.verdict is Verdict.ANSWER
        yield as_recorded(record) if is_choice else Replayed(record, decision, session)


CHECKLIST = Checklist("mail", _IN_ORDER, _BY_THEMSELVES)
UNRECORDED = (
    "it is in another folder, such as spam, or left the inbox before the bot read it",
    "it is automatic mail that another program put into the sent folder",
)
REPLAYER = Replayer(EmailPolicy, "mail", _replay)
