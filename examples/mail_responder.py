"""Answer the unread mail once, counting each conversation's mails. Run it from cron.

Set MAIL_ADDRESS, MAIL_PASSWORD, IMAP_HOST, SMTP_HOST, AUTHSERV_ID (your server's, from
Authentication-Results) and ALLOW (addresses or @domains, with spaces between).
IMAP_PORT, SMTP_PORT and STATE_FILE are optional.
"""

import email
import imaplib
import json
import smtplib
import ssl
import time
from os import environ as env
from pathlib import Path

from threadwise.domain import EmailPolicy, route_mail

policy = EmailPolicy(
    address=env["MAIL_ADDRESS"], allow=env["ALLOW"].split(), trusted_authserv_ids=env["AUTHSERV_ID"]
)
file = Path(env.get("STATE_FILE", "responder.json"))
memory, counts = json.loads(file.read_text() if file.exists() else "[{}, {}]")
tls = ssl.create_default_context()

with (
    imaplib.IMAP4_SSL(env["IMAP_HOST"], int(env.get("IMAP_PORT", 993)), ssl_context=tls) as imap,
    smtplib.SMTP_SSL(env["SMTP_HOST"], int(env.get("SMTP_PORT", 465)), context=tls) as smtp,
):
    imap.login(policy.address, env["MAIL_PASSWORD"])
    smtp.login(policy.address, env["MAIL_PASSWORD"])
    imap.select("INBOX")
    for uid in imap.uid("SEARCH", "UNSEEN")[1][0].split():
        raw, now = imap.uid("FETCH", uid, "(BODY.PEEK[])")[1][0][1], time.time()
        routing = route_mail(email.message_from_bytes(raw), policy, memory, now=now)
        if routing.not_before > now:
            continue  # over the hourly limit: it stays unread for a later run
        imap.uid("STORE", uid, "+FLAGS", r"(\Seen)")  # first, so that no mail is answered twice
        memory |= routing.remember
        if routing.verdict == "answer":
            counts[routing.session] = count = counts.get(routing.session, 0) + 1
            smtp.send_message(routing.reply(f"Mail {count} of this conversation has arrived."))
        file.write_text(json.dumps([memory, counts]))
