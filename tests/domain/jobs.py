from threadwise.domain.conversation.turn import Conversation, Message, Turn
from threadwise.domain.jobs.job import Job
from threadwise.domain.routing.effects import Request

REQUEST = Request(
    conversation=Conversation(id="c", title="", kind="direct"),
    message=Message(id="m", sender="ann", sender_name="Ann", text="hi"),
)
TURN = Turn(
    id="job",
    attempt=1,
    session="s",
    platform="p",
    account="a",
    conversation=REQUEST.conversation,
    message=REQUEST.message,
)
JOB = Job(
    id="job",
    fence=1,
    account="a",
    session="s",
    message_id="m",
    address={},
    request=REQUEST,
    answer=None,
    error=None,
    attempt=1,
    strikes=1,
    stop_requested=False,
    steps=(),
    history=(),
    observed=(),
    notes=(),
    is_new_session=True,
)
