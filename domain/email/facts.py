"""What is recorded of a mail: its heading, and without any words all that routing looked at."""

from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.authentication import summary
from threadwise.domain.email.mail import MAX_SUBJECT_CHARACTERS, Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.subjects import topic
from threadwise.domain.email.threads import fingerprint
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.headings import MAX_NAMES, Heading
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.verdict import Decision

_AS_THEY_ARE = (
    "id",
    "outlook_thread",
    "gmail_thread",
    "automatic",
    "gesture",
    "is_bulk",
    "list_id",
    "group",
    "own_stamps",
    "login",
    "verified_signer",
)
_MAX_RESULTS_HEADERS = 20


def recorded(mail: Mail, decision: Decision, policy: EmailPolicy) -> Routed:
    return Routed(
        id=record_id(mail, fingerprint(mail)),
        sender=mail.sender,
        channel=policy.address,
        decision=decision,
        thread=mail.thread,
        facts=facts_of(mail, policy),
        heading=Heading(
            subject=one_line(mail.subject, MAX_SUBJECT_CHARACTERS),
            sender_name=one_line(mail.authors[0].name) if mail.authors else "",
            to=mail.to[:MAX_NAMES],
            cc=mail.cc[:MAX_NAMES],
            files=tuple(one_line(file.name) for file in mail.files[:MAX_NAMES]),
        ),
    )


def record_id(mail: Mail, of_content: str) -> str:
    return f"{mail.id}{of_content[:16]}" if mail.id else of_content


def facts_of(mail: Mail, policy: EmailPolicy) -> Json:
    facts = {
        "kind": "mail",
        **{name: getattr(mail, name) for name in _AS_THEY_ARE},
        "references": mail.references,
        "topic": digest(topic(mail.subject)),
        "unclear_sender": len(mail.authors) != 1,
        "authentication": list(map(summary, mail.authentication_results[:_MAX_RESULTS_HEADERS])),
        "group_results": list(map(summary, mail.group_results[:_MAX_RESULTS_HEADERS])),
        "threaded_by_gmail": policy.session_keying == "gmail_thread_id",
    }
    return {name: value for name, value in facts.items() if value}


def from_facts(sender: str, facts: Json) -> Mail:
    """A mail that is admitted and keyed as the recorded one was."""
    return Mail(
        authors=(Mailbox(sender),) * (2 if facts.get("unclear_sender") else 1),
        references=tuple(facts.get("references", ())),
        subject=facts["topic"],
        authentication_results=tuple(facts.get("authentication", ())),
        group_results=tuple(facts.get("group_results", ())),
        **{name: facts[name] for name in _AS_THEY_ARE if name in facts},
    )
