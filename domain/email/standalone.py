"""Mail routing for a bot of your own."""

from email import policy as policies
from email.headerregistry import Address
from email.message import EmailMessage, Message
from email.utils import formatdate

from attrs import evolve, frozen

from threadwise.domain.email.mail import Mail, read_mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.email.tokens import unquoted
from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.effects import Ask
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Routing, Updated, a_post, summary

# At the usual 78 columns, a long id is folded into an encoded word, and the thread is lost.
_LONG_LINES = policies.SMTP.clone(max_line_length=998, cte_type="7bit")


@frozen(kw_only=True)
class MailRouting(Routing):
    """What to do about a mail. Unless the verdict is "answer", there are no recipients or headers."""

    recipients: tuple[str, ...]
    headers: dict[str, str]
    not_before: float
    """Later than `now` if the sender is over `max_answers_per_hour`."""

    def reply(self, text: str) -> EmailMessage:
        """The answer as a message for `smtplib`'s `send_message`."""
        if not self.recipients:
            raise ValueError(f"the verdict was {self.verdict}, so there is no reply")
        reply = EmailMessage(_LONG_LINES.clone(max_line_length=78))
        self._write_body(reply, text)
        reply.policy = _LONG_LINES
        for name, value in self.headers.items():
            reply[name] = value
        return reply

    def _write_body(self, reply: EmailMessage, text: str) -> None:
        reply.set_content(text)


def route_mail(
    message: Message, policy: EmailPolicy, memory: Memory, *, text: str = "", now: float = 0
) -> MailRouting:
    """Decide about a mail, by its headers. Reading its body, and answering once, are up to you.

    `text` is the body, for commands and for a policy of your own. `now`, in seconds since the epoch,
    dates the reply and lets the hourly limit lapse.
    """
    if not isinstance(message, Message):
        raise TypeError("the mail must be parsed first, as by email.message_from_bytes")
    return route_read_mail(evolve(read_mail(message), text=text), policy, memory, now)


def route_read_mail(mail: Mail, policy: EmailPolicy, memory: Memory, now: float) -> MailRouting:
    rules = EmailRules(policy)
    routed = rules.route(mail, memory, now)
    fields, address = summary(routed)
    if address is None or mail.unreadable:  # the gateway's apology is no command
        fields |= {"session": None, "command": None}
        return MailRouting(**fields, recipients=(), headers={}, not_before=now)
    fields["command"] = routed.facts.get("command", fields["command"])
    step = a_post(digest(policy.address, routed.id, str(now)), opens_response=True)
    envelope = rules.envelope(step, address, Updated(memory, routed.remember))
    fields["remember"] |= envelope.remember
    reply = envelope.fields
    local, _, domain = policy.address.rpartition("@")
    headers = {
        "From": str(Address(one_line(policy.display_name), unquoted(local), domain)),
        "To": ", ".join(reply["to"]),
        "Cc": ", ".join(reply["cc"]),
        "Subject": reply["subject"].replace("=?", "= ?"),  # else it would be decoded a second time
        "Date": formatdate(now) if now else "",
        "Message-ID": reply["message_id"],
        "In-Reply-To": reply["in_reply_to"],
        "References": " ".join(reply["references"]),
        "Auto-Submitted": reply["auto_submitted"],
    }
    present = {name: value for name, value in headers.items() if value}
    due = next((effect.not_before for effect in routed.effects if isinstance(effect, Ask)), now)
    recipients = (*reply["to"], *reply["cc"])
    return MailRouting(**fields, recipients=recipients, headers=present, not_before=due)
