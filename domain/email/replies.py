"""The recipients and headers of an answer."""

from collections.abc import Iterable, Sequence

from attrs import evolve, field, frozen

from threadwise.domain.email.addresses import canonical
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.subjects import reply_subject
from threadwise.domain.settings import as_tuple

MAX_REFERENCES = 20


@frozen(kw_only=True)
class Reply:
    """Everything about a mail to be sent but its body."""

    to: tuple[str, ...] = field(converter=as_tuple)
    cc: tuple[str, ...] = field(default=(), converter=as_tuple)
    subject: str
    in_reply_to: str | None = None
    references: tuple[str, ...] = field(default=(), converter=as_tuple)

    def keeping(self, addresses: Iterable[str]) -> "Reply":
        """The same, with only those on Cc who are among `addresses`."""
        kept = set(map(canonical, addresses))
        return evolve(self, cc=[address for address in self.cc if canonical(address) in kept])

    def after(self, message_id: str) -> "Reply":
        """The reply to this mail, once it has been sent under `message_id`."""
        references = _chain([*self.references, message_id])
        return evolve(
            self, subject=reply_subject(self.subject), in_reply_to=message_id, references=references
        )


def reply_to(mail: Mail, policy: EmailPolicy) -> Reply:
    """How to answer a mail that was admitted. Bcc is never carried."""
    to, cc = [mail.authors[0].address], []
    # If the bot got a blind copy, the others do not know of it, and must not learn.
    if any(map(policy.is_own, mail.to + mail.cc)):
        allowed = [a for a in mail.reply_to if policy.allows(a) and not policy.is_own(a)]
        to = allowed[:1] or to
        cc = _others(mail.to + mail.cc, to[0], policy) if policy.reply_all else []
    own_id = mail.id if mail.id and mail.id.isascii() else None
    return Reply(
        to=to,
        cc=cc[: policy.max_cc],
        subject=reply_subject(mail.subject),
        in_reply_to=own_id,
        references=_chain([*mail.references, *filter(None, [own_id])]),
    )


def _others(addresses: Sequence[str], recipient: str, policy: EmailPolicy) -> list[str]:
    unique: dict[str, str] = {canonical(recipient): recipient}
    for address in addresses:
        if not policy.is_own(address):
            unique.setdefault(canonical(address), address)
    return list(unique.values())[1:]


def _chain(ids: Sequence[str]) -> tuple[str, ...]:
    """The root and the most recent."""
    ids = [id_ for id_ in ids if id_.isascii()]
    return (*ids[:1], *ids[1:][1 - MAX_REFERENCES :])
