"""A step as the bytes of a mail.

The top headers are written here. `EmailMessage` would fold a long id into an encoded word, and would
decode a subject that looks like one a second time, line breaks and all.
"""

from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr
from typing import cast

from threadwise.adapters.email.domains import on_the_wire
from threadwise.adapters.markdown import to_html
from threadwise.domain.delivery.steps import Step
from threadwise.domain.email.outbound import MailEnvelope, body_of
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.text import one_line

# A longer answer goes as plain text only: awkward Markdown takes seconds for each 100,000.
MAX_RENDERED_CHARACTERS = 100_000


def compose(step: Step, account: EmailPolicy) -> bytes:
    envelope = cast(MailEnvelope, step.envelope)
    name = formataddr((one_line(account.display_name), "@")).removesuffix("@>")
    sender = on_the_wire(account.address)
    headers = {
        "From": f"{name}{sender}>" if account.display_name.strip() else sender,
        "To": ",\r\n ".join(map(on_the_wire, envelope["to"])),
        "Cc": ",\r\n ".join(map(on_the_wire, envelope["cc"])),
        "Subject": _subject(envelope["subject"]),
        "Date": format_datetime(datetime.fromtimestamp(step.started_at, UTC)),
        "Message-ID": envelope["message_id"],
        "In-Reply-To": envelope["in_reply_to"],
        "References": "\r\n ".join(envelope["references"]),
    }
    if not envelope.get("is_draft"):
        headers["Auto-Submitted"] = envelope["auto_submitted"]
        headers["X-Auto-Response-Suppress"] = "OOF, AutoReply"  # Exchange goes by this one
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    return head.encode() + _body(step, envelope).as_bytes()


def _subject(subject: str) -> str:
    charset = "us-ascii" if subject.isascii() and "=?" not in subject else "utf-8"
    return Header(subject, charset, header_name="Subject").encode(linesep="\r\n")


def write_markdown(mail: EmailMessage, text: str) -> None:
    mail.set_content(text)
    if len(text) <= MAX_RENDERED_CHARACTERS:
        mail.add_alternative(f"<html><body>\n{to_html(text)}\n</body></html>", subtype="html")


def _body(step: Step, envelope: MailEnvelope) -> EmailMessage:
    body = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    write_markdown(body, body_of(step, envelope))
    for number in envelope["attach"]:
        file = step.part.files[number]
        maintype, _, subtype = file.media_type.partition("/")
        if maintype in ("message", "multipart"):  # these may not be in base64
            maintype, subtype = "application", "octet-stream"
        body.add_attachment(
            file.data, maintype=maintype, subtype=subtype, filename=file.name.replace("=?", "=_")
        )
    return body
