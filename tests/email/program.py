"""A person's mail program on the bot's mailbox."""

import email.policy
from email.utils import formatdate
from uuid import uuid4

from tests.support.waiting import eventually


class Program:
    def __init__(self, office):
        self._office = office

    async def do(self, action, folder="INBOX"):
        return await self._office.look(folder, action)

    async def mails(self, folder, criteria="ALL"):
        def fetch(imap):
            mails = []
            for uid in imap.uid("SEARCH", criteria)[1][0].split():
                if item := imap.uid("FETCH", uid, "(FLAGS BODY.PEEK[])")[1][0]:
                    mail = email.message_from_bytes(item[1], policy=email.policy.default)
                    mail.uid, mail.flags, mail.raw = uid, item[0].decode(), item[1]
                    mails.append(mail)
            return mails

        return await self.do(fetch, folder) or []

    async def drafts(self, count):
        """Once there are just so many."""

        async def found():
            mails = await self.mails("Drafts")
            return len(mails) == count and [mails]

        return (await eventually(found))[0]

    async def save(self, folder, mail, *, flags=None, arrived_at=None):
        await self.do(
            lambda imap: (imap.create(folder), imap.append(folder, flags, arrived_at, mail))
        )

    async def delete(self, draft, folder="Drafts"):
        def delete(imap):
            imap.uid("STORE", draft.uid, "+FLAGS", "\\Deleted")
            imap.uid("EXPUNGE", draft.uid)

        await self.do(delete, folder)

    def edited(self, draft, text):
        """Under a new id, as most programs give it."""
        kept = {name.lower(): draft[name] for name in ("To", "Cc", "Subject", "References")}
        return self._office.write(
            text,
            sender=self._office.bot,
            in_reply_to=draft["In-Reply-To"],
            message_id=f"<{uuid4().hex}@laptop>",
            date=formatdate(),
            authentication_results=None,
            **kept,
        )

    async def send(self, draft, text):
        mail = self.edited(draft, text)
        await self.delete(draft)
        await self.save("Sent", mail)
        return email.message_from_bytes(mail, policy=email.policy.default)
