"""The mail rules for a bot of your own, with the body, their memory and the time looked after."""

import time
from collections.abc import Callable, MutableMapping
from email.message import EmailMessage, Message
from typing import Any

from attrs import asdict, frozen

from threadwise.adapters.email.composing import write_markdown
from threadwise.adapters.email.reading import read
from threadwise.adapters.router_memory import RouterMemory
from threadwise.domain.conversation.turn import Context, File
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.requests import context_in, message_of
from threadwise.domain.email.standalone import MailRouting, route_read_mail
from threadwise.domain.routing.standalone import check_policy


@frozen(kw_only=True)
class RoutedMail(MailRouting):
    """A `MailRouting` with what the mail says, as an agent in the gateway would get it."""

    sender: str
    subject: str
    text: str
    """Only what is new."""
    files: tuple[File, ...]
    context: tuple[Context, ...]
    """The quote and the signature that were cut from the text, and notes on what was unreadable."""
    must_wait: bool
    """The sender is over `max_answers_per_hour`. Nothing was remembered: route it again later."""

    def reply(self, text: str) -> EmailMessage:
        """Markdown as a message for `smtplib`'s `send_message`, in plain text and in HTML."""
        if self.must_wait:
            raise ValueError(
                f"{self.sender} is over max_answers_per_hour; "
                "while must_wait is true, leave the mail and route it again later"
            )
        return super().reply(text)

    def _write_body(self, reply: EmailMessage, text: str) -> None:
        write_markdown(reply, text)


class MailRouter:
    """Reads and decides about one mailbox's mail, and keeps what it must remember in `memory`."""

    def __init__(
        self,
        policy: EmailPolicy,
        memory: MutableMapping[str, Any],
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        check_policy(policy, EmailPolicy)
        self._policy = policy
        self._memory = RouterMemory(memory)
        self._clock = clock

    def route(self, message: bytes | Message) -> RoutedMail:
        """Decide about a whole mail, best as the bytes that the server gave."""
        mail, now = read(_as_bytes(message)), self._clock()
        routing = route_read_mail(mail, self._policy, self._memory, now)
        must_wait = routing.not_before > now
        if not must_wait:  # else each try would count against the limit
            self._memory.write(routing.remember)
        return RoutedMail(
            **asdict(routing, recurse=False),
            sender=mail.sender,
            subject=mail.subject,
            text=message_of(mail, "").text,
            files=mail.files,
            context=context_in(mail, ""),
            must_wait=must_wait,
        )


def _as_bytes(message: object) -> bytes:
    if isinstance(message, Message):
        try:
            # Folded anew, a long word of Authentication-Results would be encoded, and not be read.
            return message.as_bytes(policy=message.policy.clone(max_line_length=None))
        except UnicodeEncodeError as error:
            raise TypeError("this mail was parsed from text; pass its bytes instead") from error
    if not isinstance(message, bytes | bytearray):  # aioimaplib gives the second
        raise TypeError(f"a mail must be bytes or a Message, not {type(message).__name__}")
    return bytes(message)
