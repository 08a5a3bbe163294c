from uuid import uuid4

import pytest

from tests.email import office as mails
from threadwise.testing.contracts import ConversationContract, TransportContract


class MailPeer:
    def __init__(self, office):
        self.account, self._office = office.account(), office

    async def say(self, text, thread=None):
        message_id = f"<{uuid4().hex}@example.org>"
        await self._office.deliver(
            self._office.write(text, message_id=message_id, in_reply_to=thread)
        )
        return message_id

    async def answers(self):
        return [
            (mail["References"].split()[0], mails.text(mail))
            for mail in self._office.outgoing.mails
        ]


class TestMail(TransportContract, ConversationContract):
    can_look_before_resending = False

    @pytest.fixture
    def peer(self, office):
        return MailPeer(office)
