"""Mail routing for a bot of your own."""

from email import policy as policies
from email.headerregistry import Address
from email.message import EmailMessage, Message

from attrs import frozen

from threadwise.domain.email.mail import read_mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.keys import digest
from threadwise.domain.library import Routing, Updated, a_post, summary
from threadwise.domain.routing import Memory
from threadwise.domain.text import one_line

# At the usual 78 columns, a long id is folded into an encoded word, and the thread is lost.
_LONG_LINES = policies.SMTP.clone(max_line_length=998, cte_type="7bit")


@frozen(kw_only=True)
class MailRouting(Routing):
    """What to do about a mail. Unless the verdict is "answer", there are no recipients or headers."""

    recipients: tuple[str, ...]
    headers: dict[str, str]

    def reply(self, text: str) -> EmailMessage:
        """The answer as a message for `smtplib`'s `send_message`."""
        if not self.recipients:
            raise ValueError(f"the verdict was {self.verdict}, so there is no reply")
        reply = EmailMessage(_LONG_LINES.clone(max_line_length=78))
        reply.set_content(text)
        reply.policy = _LONG_LINES
        for name, value in self.headers.items():
            reply[name] = value
        return reply


def route_mail(
    message: Message, policy: EmailPolicy, memory: Memory, *, now: float = 0
) -> MailRouting:
    """Decide about a mail, by its headers. Reading its body, and answering once, are up to you."""
    rules = EmailRules(policy)
    routed = rules.route(read_mail(message), memory, now)
    fields, address = summary(routed)
    if address is None:
        return MailRouting(**fields, recipients=(), headers={})
    step = a_post(digest(policy.address, routed.id, str(now)), opens_response=True)
    envelope = rules.envelope(step, address, Updated(memory, routed.remember))
    fields["remember"] |= envelope.remember
    reply = envelope.fields
    headers = {
        "From": str(Address(one_line(policy.display_name), *policy.address.rsplit("@", 1))),
        "To": ", ".join(reply["to"]),
        "Cc": ", ".join(reply["cc"]),
        "Subject": reply["subject"].replace("=?", "= ?"),  # else it would be decoded a second time
        "Message-ID": reply["message_id"],
        "In-Reply-To": reply["in_reply_to"],
        "References": " ".join(reply["references"]),
        "Auto-Submitted": reply["auto_submitted"],
    }
    present = {name: value for name, value in headers.items() if value}
    return MailRouting(**fields, recipients=(*reply["to"], *reply["cc"]), headers=present)
