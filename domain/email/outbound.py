"""The bot's own mail: its target, its envelope, and the files that it need not send again."""

from hashlib import sha256
from typing import NotRequired, TypedDict, cast

from attrs import asdict, evolve

from threadwise.domain.conversation.drafts import Letter
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.layout import PartKind
from threadwise.domain.delivery.steps import Action, Delivered, Envelope, Step
from threadwise.domain.email import conversations, drafts, threads
from threadwise.domain.email.addresses import Mailbox, domain_of
from threadwise.domain.email.conversations import Place
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.replies import Reply
from threadwise.domain.inputs.addresses import canonical, is_address
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.review import Frozen
from threadwise.domain.routing import hooks, slots
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination, Fold, Target, UnknownTarget

HOME = "home"


class MailEnvelope(TypedDict):
    to: list[str]
    cc: list[str]
    subject: str
    in_reply_to: str | None
    references: list[str]
    message_id: str
    auto_submitted: str
    attach: list[int]
    postscript: str
    is_draft: NotRequired[bool]
    """It goes into the drafts folder, and to nobody."""


def resolve(target: Target, policy: EmailPolicy, memory: Memory) -> Destination:
    message_id = target.post
    if (target.session or message_id) and (target.to or target.subject):
        raise UnknownTarget("a mail into a thread takes its recipients and subject from there")
    if target.session:
        place = conversations.place_of_session(target.session, memory)
    elif message_id:
        place = conversations.place_of_mail(message_id, memory)
    else:
        return _new_thread(target, policy)
    if (latest := conversations.latest_reply(place, memory)) is None:
        raise UnknownTarget(f"the first mail of the thread {place.thread} has not left yet")
    return _destination(place, latest, policy, fold_by=(place.session, place.thread))


def _new_thread(target: Target, policy: EmailPolicy) -> Destination:
    recipient = policy.home_address if target.to == HOME else target.to
    if target.to == HOME and recipient is None:
        raise UnknownTarget("home_address is not set")
    if not (recipient and is_address(recipient)):
        raise UnknownTarget(
            f'a mail needs a session, a known Message-ID, or an address or "{HOME}" in `to`'
        )
    subject = one_line(
        target.subject or f"Message from {policy.display_name or policy.address}", 900
    )
    # A relay may rewrite Message-ID, but it leaves References alone.
    anchor = _own_id(f"{target.send_id}.thread", policy)
    answer = Mail(authors=(Mailbox(recipient),), subject=subject, thread=anchor)
    place = Place(
        session=hooks.key_of(answer, policy, threads.session_key),
        thread=anchor,
        correspondent=recipient,
    )
    reply = Reply(to=recipient, subject=subject, references=anchor)
    destination = _destination(place, reply, policy, fold_by=(canonical(recipient), subject))
    # Its text is in the session's history from now on, not only once it has left.
    return evolve(destination, remember=conversations.note_readers(place, reply))


def _destination(
    place: Place, reply: Reply, policy: EmailPolicy, fold_by: tuple[str, str]
) -> Destination:
    fold = Fold(
        digest(policy.name, *fold_by), policy.fold_window_seconds, policy.fold_max_wait_seconds
    )
    address = conversations.address_of(place, reply) | {"follows": True}
    return Destination(address=address, session=place.session, fold=fold)


def envelope(step: Step, address: Json, policy: EmailPolicy, memory: Memory) -> Envelope:
    """Ids are indexed before the mail is sent, since a reply may come before the receipt is stored."""
    fields: MailEnvelope = address.get("frozen") or _fields(step, address, policy, memory)
    if address.get("is_draft"):
        remember = _note_draft(step, fields, address, memory)
        return Envelope({**fields, "is_draft": True}, remember)
    place, message_id = Place(**address["place"]), fields["message_id"]
    reply = reply_in(fields)
    latest = conversations.latest_reply(place, memory)

    # A newer mail may have taken someone off Cc while this one was being written.
    next_reply = reply.after(message_id).keeping(latest.cc if latest else ())
    if step.part.kind is PartKind.NOTICE and latest:
        next_reply = evolve(next_reply, to=latest.to, cc=latest.cc)
    next_reply = conversations.narrowed(next_reply, place, policy, memory)
    remember = {
        **slots.SENT.put(digest(message_id), value=step.job_id),
        **_index(fields, place, memory),
        **conversations.note_mail(place, message_id, next_reply, memory),
    }
    return Envelope({**fields}, remember)


def _index(fields: MailEnvelope, place: Place, memory: Memory) -> Json:
    ids, recipients = [*fields["references"], fields["message_id"]], [*fields["to"], *fields["cc"]]
    return {
        **threads.index(place.thread, canonical(place.correspondent), ids, memory),
        **threads.index_subject(place.thread, fields["subject"], recipients, memory),
    }


def _note_draft(step: Step, fields: MailEnvelope, address: Json, memory: Memory) -> Json:
    """A draft is indexed at once, since the sent folder may never show it."""
    if step.action is Action.DELETE:
        put = drafts.with_id(step.message_id, memory)
        return drafts.becomes(put, "withdrawn") if put and put.is_in_folder else {}
    place = Place(**address["place"])  # the deletion of a forgotten draft has none
    draft = drafts.PutDraft(
        id=fields["message_id"],
        question=step.job_id,
        place=asdict(place),
        to=list(fields["to"]),
        sentences=drafts.sentences_of(body_of(step, fields)),
    )
    return drafts.note(draft, fields["references"], memory) | _index(fields, place, memory)


def freeze(step: Step, address: Json, policy: EmailPolicy, memory: Memory) -> Frozen:
    fields = cast(MailEnvelope, step.envelope) or _fields(step, address, policy, memory)
    files = tuple(step.part.files[number] for number in fields["attach"])
    recipients = (("To", ", ".join(fields["to"])), ("Cc", ", ".join(fields["cc"])))
    letter = Letter(
        headers=(*recipients, ("Subject", fields["subject"])),
        text=body_of(step, fields),
        file_names=tuple(file.name for file in files),
    )
    return Frozen(address=address | {"frozen": fields}, letter=letter, files=files)


def reply_in(fields: MailEnvelope) -> Reply:
    return Reply(
        to=fields["to"],
        cc=fields["cc"],
        subject=fields["subject"],
        in_reply_to=fields["in_reply_to"],
        references=fields["references"],
    )


def body_of(step: Step, fields: MailEnvelope) -> str:
    return "\n\n".join(filter(None, [step.part.text, fields["postscript"]]))


def _fields(step: Step, address: Json, policy: EmailPolicy, memory: Memory) -> MailEnvelope:
    place, reply = Place(**address["place"]), Reply(**address["reply"])
    if address.get("follows") and (latest := conversations.latest_reply(place, memory)):
        # Whoever was added since the send was queued was not meant to get it.
        reply = evolve(
            latest.keeping(reply.cc), to=reply.to if latest.to == reply.to else place.correspondent
        )
    reply = conversations.narrowed(reply, place, policy, memory)
    if step.part.kind is PartKind.NOTICE:
        reply = evolve(reply, to=place.correspondent, cc=())
    recipients = reply.to + reply.cc
    known = [file for file in step.part.files if _already_have(recipients, file, place, memory)]
    names = ", ".join(file.name for file in known)
    return MailEnvelope(
        to=list(reply.to),
        cc=list(reply.cc),
        subject=reply.subject,
        in_reply_to=reply.in_reply_to,
        references=list(reply.references),
        message_id=_own_id(step.key, policy),
        auto_submitted="auto-generated" if address.get("follows") else "auto-replied",
        attach=[number for number, file in enumerate(step.part.files) if file not in known],
        postscript=f"Sent earlier in this thread: {names}" if known else "",
    )


def settle(step: Step, address: Json, memory: Memory) -> Json:
    if not isinstance(step.outcome, Delivered) or address.get("is_draft"):
        return {}
    sent = cast(MailEnvelope, step.envelope)
    reached = {canonical(a) for a in (*sent["to"], *sent["cc"]) if a not in step.outcome.refused}
    entries: Json = {}
    for file in step.part.files:
        ids = _file_ids(Place(**address["place"]), file)
        have = reached.union(slots.FILE.get(memory, *ids) or [])
        entries |= slots.FILE.put(*ids, value=sorted(have))
    return entries


def _already_have(recipients: tuple[str, ...], file: File, place: Place, memory: Memory) -> bool:
    have = slots.FILE.get(memory, *_file_ids(place, file)) or []
    return not file.resend and all(canonical(address) in have for address in recipients)


def _file_ids(place: Place, file: File) -> tuple[str, str]:
    return digest(place.thread), sha256(file.data).hexdigest()


def _own_id(name: str, policy: EmailPolicy) -> str:
    return f"<{name}@{domain_of(policy.address)}>"
