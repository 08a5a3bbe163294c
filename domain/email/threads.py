"""Which thread a mail belongs to. A thread is named after the first id that it was known by."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import product

from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.subjects import topic
from threadwise.domain.inputs.addresses import canonical
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import slots
from threadwise.domain.routing.keys import digest, join_key
from threadwise.domain.routing.memory import Memory

_MAX_READABLE_BYTES = 120


def fingerprint(mail: Mail) -> str:
    """The same for every delivery of one mail, and different for two that share a Message-ID."""
    files = (sha256(file.data).hexdigest() for file in mail.files)
    body = sha256(f"{mail.text}\0{mail.quoted}".encode(errors="replace")).hexdigest()
    return digest(mail.id or "", mail.sender, mail.date, mail.subject, body, *files)


def links(mail: Mail, policy: EmailPolicy) -> list[str]:
    """Every id that ties the mail to others, the most telling first."""
    by_gmail = mail.gmail_thread and policy.session_keying == "gmail_thread_id"
    return [
        *reversed(mail.references),
        *([mail.id] if mail.id else []),
        *([f"gmail:{mail.gmail_thread}"] if by_gmail else []),
        *([f"outlook:{mail.outlook_thread}"] if mail.outlook_thread else []),
    ]


def find_thread(mail: Mail, policy: EmailPolicy, memory: Memory) -> str:
    ids = links(mail, policy)
    for scope in (mail.sender, ""):
        for id_ in ids:
            if thread := slots.THREAD_OF.get(memory, scope, _bounded(id_)):
                return thread
    if (mail.references or mail.gesture) and (thread := _by_subject(mail, policy, memory)):
        return thread
    named_by_gmail = [id_ for id_ in ids if id_.startswith("gmail:")]
    return next(filter(None, [*named_by_gmail, *mail.references, mail.id]), None) or fingerprint(
        mail
    )


def _by_subject(mail: Mail, policy: EmailPolicy, memory: Memory) -> str | None:
    """Relays rewrite Message-ID, so a reply to the bot can cite nothing that it knows."""
    # A recall cites nothing, and its subject is "Recall:" with that of the mail.
    subject = mail.subject if mail.references else mail.subject.split(":", 1)[-1].strip()
    threads = slots.SENT_SUBJECT.get(memory, mail.sender, digest(topic(subject))) or {}
    if len(threads) != 1:
        return None
    ((thread, recipients),) = threads.items()
    others = {canonical(address) for address in mail.to + mail.cc if not policy.is_own(address)}
    return thread if others <= set(recipients) else None


def index(thread: str, sender: str, ids: Iterable[str], memory: Memory) -> Json:
    """The entries that tie `ids` to the thread. An id keeps the first thread that it got."""
    entries: Json = {}
    for id_, scope in product(map(_bounded, ids), (sender, "")):
        entries |= slots.THREAD_OF.put(scope, id_, value=thread)
    return {key: thread for key in entries if memory.get(key) is None}


def index_subject(thread: str, subject: str, recipients: Sequence[str], memory: Memory) -> Json:
    recipients = [canonical(address) for address in recipients]
    entries: Json = {}
    for ids in product(recipients, [digest(topic(subject))]):
        threads = {**(slots.SENT_SUBJECT.get(memory, *ids) or {}), thread: recipients}
        last_two = dict(list(threads.items())[-2:])  # two are as ambiguous as more
        entries |= slots.SENT_SUBJECT.put(*ids, value=last_two)
    return entries


def session_key(mail: Mail, policy: EmailPolicy) -> str:
    """The key of a mail's conversation. The sender is always part of it."""
    match policy.session_keying:
        case "sender":
            return join_key(policy.name, "sender", mail.sender)
        case "subject":
            return join_key(policy.name, "subject", mail.sender, _bounded(topic(mail.subject)))
        case _:
            return join_key(policy.name, "thread", mail.sender, _bounded(mail.thread or ""))


def group(linked: Sequence[Sequence[str]]) -> list[int]:
    """For a whole archive at once: for each mail's ids, the first mail that is tied to it."""
    leaders = list(range(len(linked)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    first_with: dict[str, int] = {}
    for number, ids in enumerate(linked):
        for id_ in ids:
            older, newer = sorted((leader(first_with.setdefault(id_, number)), leader(number)))
            leaders[newer] = older
    return [leader(number) for number in range(len(linked))]


def _bounded(text: str) -> str:
    """Databases limit the size of a key. What is kept as it is cannot look like a digest."""
    return text if len(text.encode()) <= _MAX_READABLE_BYTES else f"\n{digest(text)}"
