"""What is recorded of a mail: all that admission and keying looked at, and none of its words."""

from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.authentication import summary
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.subjects import topic
from threadwise.domain.email.threads import fingerprint
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Routed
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
