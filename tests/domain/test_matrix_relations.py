import json
from collections import Counter

import pytest
from attrs import asdict, evolve
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.chat.sessions import ChatAddress
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.layout import PartKind
from threadwise.domain.delivery.reconcile import after_try, next_step
from threadwise.domain.delivery.steps import Delivered, NotSent, Rejected, Step, Unknown
from threadwise.domain.matrix.events import RoomEvent
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.relations import ThreadRecord, relation
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules

RECORD = ThreadRecord(latest="$latest", answered=["$answered"], sent=["$sent"])


@pytest.mark.parametrize(
    ("anchor", "opens", "record", "target", "falling_back"),
    [
        ("$asked", True, RECORD, "$asked", False),
        ("$asked", False, RECORD, "$latest", True),
        ("$root", True, RECORD, "$latest", True),
        ("$sent", True, RECORD, "$latest", True),
        ("$answered", True, RECORD, "$latest", True),
        (None, True, RECORD, "$latest", True),
        (None, True, ThreadRecord(), "$root", True),
    ],
)
def test_the_relation_table(anchor, opens, record, target, falling_back):
    address = ChatAddress(channel="!r", thread="$root", anchor=anchor)
    assert relation(address, record, opens_response=opens) == {
        "rel_type": "m.thread",
        "event_id": "$root",
        "m.in_reply_to": {"event_id": target},
        "is_falling_back": falling_back,
    }


def test_a_caller_may_choose_the_fallback_target_but_not_the_flag():
    built = relation(
        ChatAddress(channel="!r", thread="$root"), RECORD, opens_response=True, fallback="$mine"
    )
    assert (built["m.in_reply_to"], built["is_falling_back"]) == ({"event_id": "$mine"}, True)


def test_outside_threads_only_the_first_message_quotes():
    address = ChatAddress(channel="!r", anchor="$asked")
    assert relation(address, RECORD, opens_response=True) == {
        "m.in_reply_to": {"event_id": "$asked"}
    }
    assert relation(address, RECORD, opens_response=False) is None


def test_a_record_is_bounded_and_survives_json():
    record = ThreadRecord()
    for n in range(100):
        record = record.after_quote(f"$q{n}").after_send(f"$s{n}")
    assert (record.answered[0], len(record.answered), record.sent[0], len(record.sent)) == (
        "$q68",
        32,
        "$s68",
        32,
    )
    assert ThreadRecord(**json.loads(json.dumps(asdict(record)))) == record


class Thread:
    """Responses in one thread, each moved on half a step at a time, against the real rules."""

    rules = MatrixRules(MatrixPolicy(allow="*", max_message_length=64), "@bot:hs")

    def __init__(self):
        self.memory, self.events, self.responses = {}, ["$root"], []
        self.latest, self.quotes = "$root", Counter()

    def post(self):
        self.latest = event_id = f"$post{len(self.events)}"
        self.events.append(event_id)
        content = {"body": "hi", "m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}}
        event = {"event_id": event_id, "sender": "@ann:hs", "content": content}
        self.memory |= self.rules.route(RoomEvent(event, Room(id="!r")), self.memory, 0).remember

    def respond(self, pick, answer):
        anchor = [*self.events, None][pick % (len(self.events) + 1)]
        self.responses.append(({"channel": "!r", "thread": "$root", "anchor": anchor}, answer, []))

    def advance(self, pick, outcome):
        if not self.responses:
            return
        address, answer, steps = self.responses[pick % len(self.responses)]
        step = next_step("job", answer, self.rules.layout, steps, complete=True)
        if isinstance(step, Step) and step.number == len(steps):
            envelope = self.rules.envelope(step, address, self.memory)
            self.memory |= envelope.remember
            self.check(envelope.fields["relates_to"], step, address, steps)
            steps.append(evolve(step, envelope=envelope.fields))
        elif isinstance(step, Step):
            steps[-1] = step = after_try(step, outcome or Delivered(f"$bot{len(self.events)}"))
            self.memory |= self.rules.settle(step, address, self.memory) if step.settled else {}
            if outcome is None:
                self.arrive(step)

    def arrive(self, step):
        self.events.append(step.outcome.message_id)
        if step.part.kind is PartKind.CONTENT:
            self.latest = step.outcome.message_id
        if not step.envelope["relates_to"]["is_falling_back"]:
            self.quotes[step.envelope["relates_to"]["m.in_reply_to"]["event_id"]] += 1

    def check(self, relates_to, step, address, earlier):
        target = relates_to["m.in_reply_to"]["event_id"]
        assert (relates_to["rel_type"], relates_to["event_id"]) == ("m.thread", "$root")
        if relates_to["is_falling_back"]:
            assert target == self.latest
        else:
            assert target == address["anchor"]
            assert target.startswith("$post")
            assert step.part.kind is PartKind.CONTENT
            assert not any(
                s.part.kind is PartKind.CONTENT and isinstance(s.outcome, Delivered)
                for s in earlier
            )


picks = st.integers(0, 50)
answers = st.sampled_from(
    [
        Answer(text="word " * 30),
        Answer(text="ok", notices=("wait",)),
        Answer(closing="busy"),
        Answer(files=(File("a", b"a"),)),
    ]
)
outcomes = st.sampled_from([None, None, None, NotSent("down"), Unknown("lost"), Rejected("no")])
advances = st.tuples(st.just("advance"), picks, outcomes)
moves = st.one_of(
    st.just(("post",)), st.tuples(st.just("respond"), picks, answers), advances, advances.map(tuple)
)


@given(st.lists(moves, min_size=20, max_size=60))
def test_however_things_interleave_a_trigger_is_quoted_at_most_once(moves):
    thread = Thread()
    thread.post()
    for name, *arguments in moves:
        getattr(thread, name)(*arguments)
    for pick in list(range(len(thread.responses))) * 2:
        thread.advance(pick, None)
    assert set(thread.quotes.values()) <= {1}


def test_a_refused_quote_is_not_used_up():
    thread = Thread()
    thread.post()
    for number, outcome in enumerate([Rejected("no"), None]):
        thread.respond(1, Answer(text="hi"))
        thread.advance(number, None)
        thread.advance(number, outcome)
    assert thread.quotes == {"$post1": 1}
