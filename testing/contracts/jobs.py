"""What the store's suites put in and take out."""

from collections.abc import Callable

from threadwise.domain.conversation.turn import Conversation, File, Message
from threadwise.domain.routing.effects import Ask, Request, Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.verdict import answer
from threadwise.ports.store import Job, Store

FILES = (File("a.bin", bytes(range(256))), File("empty", b""))


def asking(message_id: str, session: str = "s") -> Callable[[Memory], Routed]:
    request = Request(
        conversation=Conversation(id="c", title="", kind="direct"),
        message=Message(
            id=message_id, sender="ann", sender_name="Ann", text="hi \0 😀", files=FILES
        ),
    )
    return lambda memory: Routed(
        id=message_id,
        sender="ann",
        channel="c",
        decision=answer("direct"),
        effects=(Ask(session=session, address={"to": "c"}, request=request),),
        remember={"count": (memory.get("count") or 0) + 1},
    )


async def claimed(store: Store, account: str = "a") -> list[Job]:
    return list((await store.claim([account], 10)).jobs)
