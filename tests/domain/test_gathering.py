"""Any burst at a channel's top level or in a thread, through routing and into a queue that is a dict."""

from itertools import pairwise
from unittest.mock import patch

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.test_queueing import Lanes
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.jobs import bursts
from threadwise.domain.jobs.queueing import Cause, plan
from threadwise.domain.jobs.reads import UntriedTurn
from threadwise.domain.jobs.writes import GatherTurn, NewJob

SECONDS, MOST = 2, 4
ROUTER = ChatRouter(ChatPolicy(name="chat", allow=["ann", "bo"], gather_seconds=SECONDS))
LINES = st.fixed_dictionaries(
    {
        "sender": st.sampled_from(["ann", "ann", "ann", "bo"]),
        "pause": st.sampled_from([0, 1, SECONDS, 10]),
        "is_command": st.sampled_from([False] * 5 + [True]),
        "has_file": st.booleans(),
        "mentions_bot": st.booleans(),
    }
)
BURSTS = st.lists(LINES, min_size=3, max_size=12)


class Gathering(Lanes):
    """No job in it ever starts."""

    def __init__(self):
        self.parts = {}

    def untried_turn(self, lane):
        last = self.open(lane)[-1]
        return last.request and UntriedTurn(last.id, last.request, last.state == "ready")

    def write(self, writes):
        for write in writes:
            if isinstance(write, GatherTurn):
                earlier = self.parts.get(write.job_id, [])
                self.parts[write.into] = [*earlier, self.pop(write.job_id).request]
            elif isinstance(write, NewJob):
                self[write.id] = write


def played(lines, **fields):
    """The messages, and each job with the request that its claim would give."""
    now, memory, lanes, messages = 1000, {}, Gathering(), []
    for number, line in enumerate(lines):
        now += line["pause"]
        file = RemoteFile(name=str(number), media_type="", source={})
        message = ChatMessage(
            id=str(number),
            channel="c",
            sender=line["sender"],
            text="!reset" if line["is_command"] else f"line{number}",
            files=(file,) * (line["has_file"] and not line["is_command"]),
            mentions_bot=line["mentions_bot"],
            sent_at=now,
        )
        messages.append(message := evolve(message, **fields))
        routed = ROUTER.route(message, memory, now)
        memory |= routed.remember
        with patch.object(bursts, "MAX_PARTS", MOST):
            for effect in routed.effects:
                lanes.write(plan(effect, Cause("chat", "bot", message.id, now), lanes))
    return messages, [
        (job, job.request and bursts.gathered([*lanes.parts.get(job.id, []), job.request]))
        for job in lanes.values()
    ]


@given(BURSTS)
def test_in_a_thread_everything_is_told_once_in_order_and_under_its_senders_name(lines):
    messages, jobs = played(lines, thread="t", mentions_bot=True)
    told = [
        (request.message.sender, text) if request else "reset"
        for _, request in jobs
        for text in (request.message.text.split("\n") if request else [""])
    ]
    assert told == [
        "reset" if each.text == "!reset" else (each.sender, each.text) for each in messages
    ]
    files = [file for _, request in jobs if request for file in request.remote_files]
    assert files == [file for each in messages for file in each.files]


@given(BURSTS)
def test_lines_join_if_they_come_soon_or_wait_anyway_and_are_answered_at_the_last(lines):
    messages, jobs = played(lines, thread="t", mentions_bot=True)
    expected = [messages[:1]]
    for earlier, later in pairwise(messages):
        is_alike = earlier.sender == later.sender and "!reset" not in (earlier.text, later.text)
        is_in_time = later.sent_at - earlier.sent_at <= SECONDS or len(expected) > 1
        if is_alike and is_in_time and len(expected[-1]) < MOST:
            expected[-1].append(later)
        else:
            expected.append([later])
    assert [job.address["anchor"] for job, _ in jobs] == [burst[-1].id for burst in expected]
    assert [job.state for job, _ in jobs] == ["ready", *["queued"] * (len(jobs) - 1)]
    for (job, request), burst in zip(jobs, expected, strict=True):
        assert job.due_at == burst[-1].sent_at + (SECONDS if request else 0)


@given(BURSTS)
def test_at_the_top_level_a_line_goes_to_the_thread_of_its_senders_mention_just_before(lines):
    messages, jobs = played(lines)
    expected, latest = {}, {}
    for message in (each for each in messages if each.text != "!reset"):
        before = latest.get(message.sender)
        if before and message.sent_at - before.sent_at <= SECONDS:
            expected[message.id] = expected[before.id]
        elif message.mentions_bot:
            expected[message.id] = message.id
        latest[message.sender] = message if message.id in expected else None
    turns = [(job, request) for job, request in jobs if request]
    threads = {part.id: job.address["thread"] for job, request in turns for part in request.parts}
    assert threads == expected
    for _, request in turns:
        owners = {messages[int(file.name)].sender for file in request.remote_files}
        assert owners <= {request.message.sender}


@given(st.sampled_from([0, SECONDS, SECONDS + 1]), st.sampled_from(["ann", "bo"]))
def test_a_file_comes_with_its_senders_caption(pause, sender):
    line = {"sender": "ann", "pause": pause, "is_command": False}
    file = line | {"has_file": True, "mentions_bot": False}
    caption = line | {"has_file": False, "mentions_bot": True, "sender": sender}
    _, [(_, request)] = played([file, caption])
    assert len(request.remote_files) == (sender == "ann" and pause <= SECONDS)
