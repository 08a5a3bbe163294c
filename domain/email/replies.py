"""The recipients and headers of an answer."""

from collections.abc import Iterable, Sequence
from itertools import filterfalse

from attrs import evolve, field, frozen

from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.subjects import reply_subject
from threadwise.domain.inputs.addresses import comparable
from threadwise.domain.inputs.settings import as_tuple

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
        kept = set(map(comparable, addresses))
        return evolve(self, cc=[address for address in self.cc if comparable(address) in kept])

    def after(self, message_id: str) -> "Reply":
        """The reply to this mail, once it has been sent under `message_id`."""
        references = _chain([*self.references, message_id])
        return evolve(
            self, subject=reply_subject(self.subject), in_reply_to=message_id, references=references
        )


def reply_to(mail: Mail, policy: EmailPolicy) -> Reply:
    """How to answer a mail that was admitted. Bcc is never carried."""
    to, cc = [mail.authors[0].address], []
    recipients = mail.to + mail.cc
    others = list(filterfalse(policy.is_own, recipients))
    # If the bot got a blind copy, the others do not know of it, and must not learn.
    if len(others) < len(recipients):
        allowed = [a for a in mail.reply_to if policy.allows(a) and not policy.is_own(a)]
        # Where a list asks for replies, the author still gets the answer.
        to = [a for a in allowed if comparable(a) != comparable(mail.group or "")][:1] or to
        cc = _each_once(others, but=to[0]) if policy.reply_all else []
    own_id = mail.id if mail.id and mail.id.isascii() else None
    return Reply(
        to=to,
        cc=cc[: policy.max_cc],
        subject=reply_subject(mail.subject),
        in_reply_to=own_id,
        references=_chain([*mail.references, own_id] if own_id else mail.references),
    )


def _each_once(addresses: Sequence[str], *, but: str) -> list[str]:
    unique: dict[str, str] = {comparable(but): but}
    for address in addresses:
        unique.setdefault(comparable(address), address)
    return list(unique.values())[1:]


def _chain(ids: Sequence[str]) -> tuple[str, ...]:
    """The root and the most recent."""
    ids = list(filter(str.isascii, ids))
    return (*ids[:1], *ids[1:][1 - MAX_REFERENCES :])
