"""Pure routing of parsed messages that are answered, which is the longest way through the rules.

A decision is admission, the session key and the reply address. `route` adds the effects and what to
remember. No message is routed twice, so a cache gains only what it would in real traffic.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from uuid import uuid4

from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import interleaved
from threadwise.domain import (
    ChatMessage,
    ChatRules,
    EmailPolicy,
    Mail,
    MattermostPolicy,
    admit,
    session_key,
)
from threadwise.domain.chat.sessions import reply_address
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.replies import reply_to
from threadwise.domain.email.rules import EmailRules

MESSAGES_A_ROUND = 500

_PEOPLE = [uuid4().hex[:26] for _ in range(100)]
_CHAT_POLICY = MattermostPolicy(allow=_PEOPLE)
_MAIL_POLICY = EmailPolicy(
    address="bot@example.org", allow=["@example.org"], trusted_authserv_ids=["mx.example.org"]
)


async def measure(rig: Rig) -> list[Row]:
    rows = []
    for title, write, policy, address, rules in (
        ("Chat", _chat_message, _CHAT_POLICY, reply_address, ChatRules(_CHAT_POLICY, "bot")),
        ("Mail", _mail, _MAIL_POLICY, reply_to, EmailRules(_MAIL_POLICY)),
    ):

        def decide(message, policy=policy, address=address):
            return admit(message, policy), session_key(message, policy), address(message, policy)

        def route(message, rules=rules):
            return rules.route(message, {}, 0)

        if (decision := route(write(0)).decision).verdict != "answer":
            raise Unmeasured(f"the sample is not answered: {decision}")
        async with rig.attached(f"routing-{title.lower()}", os.getpid()):
            runs = [partial(_microseconds, work, write) for work in (decide, route)]
            deciding, routing = map(median, await interleaved(runs, rig.pick(30, quick=5)))
        (first,) = await interleaved(
            [partial(_first_route, rig, title.lower())], rig.pick(5, quick=1)
        )
        rows += [
            Row(f"{title}, one routing decision", "µs", deciding, aim=Aim("value", "<", 20)),
            Row(f"{title}, the whole route with its effects", "µs", routing),
            Row(f"{title}, import to the first routed message", "ms", median(first)),
        ]
    return rows


async def _microseconds(work: Callable[[object], object], write: Callable[[int], object]) -> float:
    messages = [write(number) for number in range(MESSAGES_A_ROUND)]
    started = time.thread_time()
    for message in messages:
        work(message)
    return 1e6 * (time.thread_time() - started) / len(messages)


async def _first_route(rig: Rig, kind: str) -> float:
    async with rig.program("first_route", kind) as interpreter:
        return 1000 * float(interpreter.announced)


def _chat_message(number: int) -> ChatMessage:
    """A mention, every other one in a thread."""
    return ChatMessage(
        id=uuid4().hex[:26],
        channel=f"{number % 10:026}",
        sender=_PEOPLE[number % len(_PEOPLE)],
        text="Which of the two plans should we follow?",
        thread=uuid4().hex[:26] if number % 2 else None,
        mentions_bot=True,
    )


def _mail(number: int) -> Mail:
    """An authenticated reply with one person on Cc, its thread already found."""
    sender = f"{_PEOPLE[number % len(_PEOPLE)]}@example.org"
    root, parent, id_ = (f"<{uuid4().hex}@example.org>" for _ in range(3))
    return Mail(
        id=id_,
        authors=(Mailbox(name="Ann", address=sender),),
        to=("bot@example.org",),
        cc=("bo@example.org",),
        subject=f"Re: The release of {uuid4().hex[:6]}",
        references=(root, parent),
        thread=root,
        authentication_results=(
            f"mx.example.org; dkim=pass header.d=example.org header.b={uuid4().hex[:8]}; "
            f"spf=pass smtp.mailfrom={sender}; dmarc=pass (p=REJECT) header.from=example.org",
        ),
        text="Which of the two plans should we follow?",
    )
