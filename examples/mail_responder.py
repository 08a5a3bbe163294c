"""Answer the unread mail once, counting each conversation's mails. Run it from cron.

Set MAIL_ADDRESS, MAIL_PASSWORD, IMAP_HOST, SMTP_HOST, AUTHSERV_ID (your server's, from
Authentication-Results) and ALLOW (addresses or @domains, with spaces between).
IMAP_PORT, SMTP_PORT and STATE_FILE are optional.
"""

import imaplib
import shelve
import smtplib
import ssl
from os import environ as env

from threadwise import MailRouter
from threadwise.domain import EmailPolicy

policy = EmailPolicy(
    address=env["MAIL_ADDRESS"], allow=env["ALLOW"].split(), trusted_authserv_ids=env["AUTHSERV_ID"]
)
state_file = env.get("STATE_FILE", "responder")
tls = ssl.create_default_context()


def answer(counts: shelve.Shelf[int], session: str, command: str | None, text: str) -> str:
    if command == "reset":
        counts[session] = 0
        return "I count from the start again."
    if command == "stop":
        return "Nothing is running."
    if command == "help":
        return "I count mails, until `!reset`."
    counts[session] = counts.get(session, 0) + 1
    return f"Mail {counts[session]} of this conversation has **{len(text.split())}** new words."


with (
    shelve.open(f"{state_file}.memory") as memory,
    shelve.open(f"{state_file}.counts") as counts,
    imaplib.IMAP4_SSL(env["IMAP_HOST"], int(env.get("IMAP_PORT", 993)), ssl_context=tls) as imap,
    smtplib.SMTP_SSL(env["SMTP_HOST"], int(env.get("SMTP_PORT", 465)), context=tls) as smtp,
):
    imap.login(policy.address, env["MAIL_PASSWORD"])
    smtp.login(policy.address, env["MAIL_PASSWORD"])
    imap.select("INBOX")
    router = MailRouter(policy, memory)
    for uid in imap.uid("SEARCH", "UNSEEN")[1][0].split():
        routing = router.route(imap.uid("FETCH", uid, "(BODY.PEEK[])")[1][0][1])
        if routing.must_wait:
            continue  # over the hourly limit: it stays unread for a later run
        imap.uid("STORE", uid, "+FLAGS", r"(\Seen)")  # first, so that no mail is answered twice
        if routing.verdict == "answer" and routing.session:
            text = answer(counts, routing.session, routing.command, routing.text)
            smtp.send_message(routing.reply(text))
