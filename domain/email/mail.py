"""A mail, reduced to what routing needs."""

from base64 import b64decode
from collections import defaultdict
from contextlib import suppress
from email.message import Message
from typing import Literal

from attrs import frozen

from threadwise.domain.conversation.turn import File
from threadwise.domain.email.addresses import Mailbox, mailboxes, message_ids
from threadwise.domain.email.automatic import automatic_kind
from threadwise.domain.email.bounces import bounced_message_ids
from threadwise.domain.email.decoding import decode_header
from threadwise.domain.email.dkim import Signature, signatures_for
from threadwise.domain.email.gestures import gesture_in
from threadwise.domain.email.groups import as_written
from threadwise.domain.email.trace import Login, login_of, own_stamps
from threadwise.domain.inputs.addresses import canonical, comparable
from threadwise.domain.inputs.text import one_line

MAX_REFERENCES = 100
MAX_SUBJECT_CHARACTERS = 900
_CONVERSATION_BYTES = 22


@frozen(kw_only=True)
class Mail:
    """The headers that matter, with the body once an adapter has read it."""

    id: str | None = None
    authors: tuple[Mailbox, ...] = ()
    """Everyone in From. Unless that is one person, the mail is refused."""
    reply_to: tuple[str, ...] = ()
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    subject: str = ""
    date: str = ""
    references: tuple[str, ...] = ()
    """The ids that it cites, oldest first."""
    outlook_thread: str | None = None
    gmail_thread: str | None = None
    thread: str | None = None
    """The thread that it was found to be in."""
    automatic: Literal["bounce", "auto_reply", "report"] | None = None
    bounced_ids: tuple[str, ...] = ()
    gesture: Literal["recall", "reaction", "calendar_response"] | None = None
    """A person sent it with a click, and waits for no answer."""
    gesture_words: str = ""
    """Its comment or emoji, which the text may lack."""
    group: str | None = None
    """The address that a list put into From. `authors` is then who the list says wrote it."""
    group_results: tuple[str, ...] = ()
    """That list's own verdicts on the author."""
    list_id: str | None = None
    is_bulk: bool = False
    authentication_results: tuple[str, ...] = ()
    """Topmost first."""
    own_stamps: int = 0
    """How many of those stand above the receiving server's Received."""
    login: Login | None = None
    """The receiving server's mark that the sender had logged in."""
    dkim_signatures: tuple[Signature, ...] = ()
    """DKIM signatures that claim to be of From's domain."""
    verified_signer: str | None = None
    """The domain of one that the gateway itself found valid."""
    text: str = ""
    quoted: str = ""
    signature: str = ""
    """All else that was cut from the text: a signature, what is below it, and footers."""
    notes: tuple[str, ...] = ()
    """What could not be read, in sentences for the agent."""
    source_digest: str = ""
    """Of its bytes. Unlike the text, it does not depend on how mail is read."""
    files: tuple[File, ...] = ()
    unreadable: str | None = None
    """The limit that kept the body from being read."""
    unfetched: str | None = None
    """The place of a mail that the server fails to hand over. Nothing else is known of it."""
    arrived_at: float | None = None
    """By the server's clock. Unlike `date`, it is not the sender's to choose."""
    is_from_sent_folder: bool = False
    """It left this mailbox, and did not arrive in it."""
    vanished_draft: str | None = None
    """The id of a draft of ours that has left the drafts folder. Nothing else is known of it."""

    @property
    def sender(self) -> str:
        return canonical(self.authors[0].address) if self.authors else ""

    @property
    def is_anonymous(self) -> bool:
        """It comes from a list that does not say who wrote it."""
        return self.group is not None and canonical(self.group) == self.sender

    def involves(self, address: str) -> bool:
        """Whether that person wrote it, or is in its To or Cc."""
        return comparable(address) in map(comparable, (self.sender, *self.to, *self.cc))


def read_mail(message: Message) -> Mail:
    """The headers of a message parsed under any policy. It never raises."""
    headers: defaultdict[str, list[str]] = defaultdict(list)
    in_order = [(name.lower(), str(value)) for name, value in message.raw_items()]
    for name, value in in_order:
        headers[name].append(value)

    def first(name: str) -> str:
        return headers[name][0] if headers[name] else ""

    def addresses(name: str) -> tuple[str, ...]:
        return tuple(mailbox.address for value in headers[name] for mailbox in mailboxes(value))

    own_id = next(iter(message_ids(first("message-id"))), None)
    automatic = automatic_kind(message)
    list_id = "".join(message_ids(first("list-id"))[-1:]).strip("<>").lower()
    precedence = first("precedence").strip().lower()
    senders = tuple(mailbox for value in headers["from"] for mailbox in mailboxes(value))
    sender = senders[0].address if senders else ""
    authors, group = as_written(senders, list_id, headers)
    gesture = None if automatic else gesture_in(message)
    return Mail(
        id=own_id,
        authors=authors,
        group=group,
        group_results=tuple(headers["x-original-authentication-results"]) if group else (),
        gesture=gesture.kind if gesture else None,
        gesture_words=gesture.words if gesture else "",
        reply_to=addresses("reply-to"),
        to=addresses("to"),
        cc=addresses("cc"),
        subject=one_line(decode_header(first("subject")), MAX_SUBJECT_CHARACTERS),
        date=one_line(first("date")),
        references=_references(first("references"), first("in-reply-to"), own_id),
        outlook_thread=_outlook_thread(first("thread-index")),
        automatic=automatic,
        bounced_ids=bounced_message_ids(message) if automatic == "bounce" else (),
        list_id=list_id or None,
        is_bulk=bool(headers["list-id"] or headers["list-unsubscribe"])
        or precedence in ("bulk", "list", "junk"),
        authentication_results=tuple(headers["authentication-results"]),
        own_stamps=own_stamps(in_order),
        login=login_of(in_order, sender),
        dkim_signatures=signatures_for(sender, in_order),
    )


def _references(references: str, in_reply_to: str, own_id: str | None) -> tuple[str, ...]:
    # Old mailers put the author's address into In-Reply-To too, in the same brackets, before the id.
    parents = message_ids(in_reply_to)
    parents = parents[:1] if in_reply_to.lstrip().startswith("<") else parents[-1:]
    ids = [id_ for id_ in dict.fromkeys([*message_ids(references), *parents]) if id_ != own_id]
    return (*ids[:1], *ids[1:][1 - MAX_REFERENCES :])


def _outlook_thread(thread_index: str) -> str | None:
    """Its first 22 bytes name the conversation; each reply appends five."""
    with suppress(ValueError):
        if len(index := b64decode(thread_index + "==")) >= _CONVERSATION_BYTES:
            return index[:_CONVERSATION_BYTES].hex()
    return None
