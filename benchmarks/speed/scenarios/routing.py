"""Pure routing of parsed messages that are answered, which is the longest way through the rules.

A decision is admission, the session key and the reply address. `route` adds the effects and what to
remember. No message is routed twice, so a cache gains only what it would in real traffic.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from secrets import token_urlsafe
from statistics import median
from uuid import uuid4

from attrs import evolve

from benchmarks.speed.rig import Rig, Unmeasured
from benchmarks.speed.table import Aim, Row
from benchmarks.speed.timing import interleaved
from threadwise.domain import (
    ChatMessage,
    ChatRules,
    EmailPolicy,
    Mail,
    MatrixPolicy,
    MattermostPolicy,
    admit,
    session_key,
)
from threadwise.domain.chat.sessions import reply_address
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.replies import reply_to
from threadwise.domain.email.rules import EmailRules

MESSAGES_A_ROUND = 500

Write = Callable[[int], ChatMessage | Mail]

_PEOPLE = [uuid4().hex[:26] for _ in range(100)]


async def measure(rig: Rig) -> list[Row]:
    mattermost = MattermostPolicy(allow=_PEOPLE)
    matrix = MatrixPolicy(allow=[f"@{name}:example.org" for name in _PEOPLE])
    email = EmailPolicy(
        address="bot@example.org", allow=["@example.org"], trusted_authserv_ids=["mx.example.org"]
    )
    return [
        *await _rows(rig, "Mattermost", _post, ChatRules(mattermost, "bot"), reply_address),
        *await _rows(rig, "Matrix", _room_message, ChatRules(matrix, "bot"), reply_address),
        *await _rows(rig, "Email", _mail, EmailRules(email), reply_to),
    ]


async def _rows(
    rig: Rig, title: str, write: Write, rules: ChatRules | EmailRules, address: Callable
) -> list[Row]:
    policy = rules.policy

    def decide(message):
        return admit(message, policy), session_key(message, policy), address(message, policy)

    def route(message):
        return rules.route(message, {}, 0)

    if (decision := route(write(0)).decision).verdict != "answer":
        raise Unmeasured(f"the sample is not answered: {decision}")
    async with rig.attached(f"routing-{title.lower()}", os.getpid()):
        runs = [partial(_microseconds, work, write) for work in (decide, route)]
        deciding, routing = map(median, await interleaved(runs, rig.pick(30, quick=5)))
    return [
        Row(f"{title}, one routing decision", "µs", deciding, aim=Aim("value", "<", 20)),
        Row(f"{title}, the whole route with its effects", "µs", routing),
    ]


async def _microseconds(work: Callable[[object], object], write: Write) -> float:
    messages = [write(number) for number in range(MESSAGES_A_ROUND)]
    started = time.thread_time()
    for message in messages:
        work(message)
    return 1e6 * (time.thread_time() - started) / len(messages)


def _post(number: int) -> ChatMessage:
    """A mention, every other one in a thread."""
    return ChatMessage(
        id=uuid4().hex[:26],
        channel=f"{number % 10:026}",
        sender=_PEOPLE[number % len(_PEOPLE)],
        text="Which of the two plans should we follow?",
        thread=uuid4().hex[:26] if number % 2 else None,
        mentions_bot=True,
    )


def _room_message(number: int) -> ChatMessage:
    """The same, with Matrix's kinds of id."""
    post = _post(number)
    return evolve(
        post,
        id=f"${token_urlsafe(32)}",
        channel=f"!{post.channel}:example.org",
        sender=f"@{post.sender}:example.org",
        thread=post.thread and f"${token_urlsafe(32)}",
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
