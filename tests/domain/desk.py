"""An account's rules with their memory, driven as the gateway drives them."""

import json

from attrs import evolve

from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, Delivered, Step
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.routing.slots import slot_of
from threadwise.domain.routing.targets import Target

BOT, ANN, BO, CY = (f"{name}@example.org" for name in ("bot", "ann", "bo", "cy"))


class Desk:
    def __init__(self, rules):
        self.rules, self.memory, self.jobs = rules, {}, 0

    def store(self, updates):
        assert all(value is None or slot_of(key, value) for key, value in updates.items())
        merged = json.loads(json.dumps({**self.memory, **updates}))
        self.memory = {key: value for key, value in merged.items() if value is not None}

    def receive(self, event, now=0):
        routed = self.rules.route(event, self.memory, now)
        self.store(routed.remember)
        return routed

    def resolve(self, found=None, **target):
        destination = self.rules.resolve(Target(**target), self.memory, found)
        self.store(destination.remember)
        return destination

    def post(self, address, *, notice=False, files=(), outcome=None, **step):
        """Send one message, and return its envelope."""
        self.jobs += 1
        part = Part(slot="", kind=PartKind.NOTICE if notice else PartKind.CONTENT, files=files)
        step = {"action": Action.POST, "opens_response": not notice, **step}
        step = Step(job_id=f"job{self.jobs}", number=0, part=part, **step)
        envelope = self.rules.envelope(step, json.loads(json.dumps(address)), self.memory)
        self.store(envelope.remember)
        fields = json.loads(json.dumps(envelope.fields))
        step = evolve(step, envelope=fields, outcome=outcome or Delivered(f"$sent{self.jobs}"))
        self.store(self.rules.settle(step, address, self.memory))
        return fields

    def answer(self, event, **options):
        return self.post(self.receive(event).effects[0].address, **options)


def mail_policy(**settings):
    return EmailPolicy(**{"address": BOT, "allow": "*", "sender_authentication": "off", **settings})


def mail_desk(**settings):
    return Desk(EmailRules(mail_policy(**settings)))


def letter(id="<1@x>", sender=ANN, **fields):
    fields = {
        "authors": (Mailbox(sender),),
        "to": (BOT,),
        "subject": "Plan",
        "text": "hi",
        **fields,
    }
    return Mail(id=id, **fields)
