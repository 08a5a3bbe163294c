from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.sessions import reply_address, session_key
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.routing.keys import digest, join_key

POLICY = MatrixPolicy(allow="*")
FLAT = evolve(POLICY, auto_thread=False)
ANN = ChatMessage(id="$1", channel="!room:hs", sender="@ann:hs")
BO = evolve(ANN, id="$2", sender="@bo:hs")

# Few and awkward pieces, so that near misses are common.
pieces = ["/", "%", "%2F", "a", "A", ":", " ", "thread", "é", "\ud83d", "\0"]
ids = st.lists(st.sampled_from(pieces), min_size=1, max_size=2).map("".join)
messages = st.builds(
    ChatMessage, id=ids, channel=ids, sender=ids, is_direct=st.booleans(), thread=st.none() | ids
)
policies = st.builds(
    MatrixPolicy,
    name=st.sampled_from(["a", "A"]),
    allow=st.just("*"),
    auto_thread=st.booleans(),
    channel_sessions=st.sampled_from(["per_user", "shared"]),
)


def conversation(message, policy):
    """What makes a conversation, said again without any joining of strings."""
    if message.is_direct:
        return (policy.name, message.channel, "direct", message.sender, message.thread)
    if message.thread or policy.auto_thread:
        return (policy.name, message.channel, "thread", message.thread or message.id)
    return (
        policy.name,
        message.channel,
        "flat",
        policy.channel_sessions == "per_user" and message.sender,
    )


@given(st.lists(st.tuples(messages, policies), min_size=10, max_size=30))
def test_keys_are_equal_exactly_when_conversations_are(cases):
    pairs = {(conversation(*case), session_key(*case)) for case in cases}
    assert len(pairs) == len({one for one, _ in pairs}) == len({key for _, key in pairs})


@given(st.lists(ids, min_size=1, max_size=4))
def test_moving_a_separator_into_an_id_changes_the_key(parts):
    assert join_key(*parts, "x") != join_key("/".join([*parts, "x"]))


@given(messages, ids, ids)
def test_a_root_and_its_replies_share_a_key_whoever_writes(message, reply_id, other):
    root = evolve(message, is_direct=False, thread=None)
    reply = evolve(root, id=reply_id, sender=other, thread=root.id)
    assert session_key(reply, POLICY) == session_key(root, POLICY)
    assert reply_address(reply, POLICY).thread == reply_address(root, POLICY).thread == root.id


def test_the_stored_formats_do_not_change():
    direct = evolve(ANN, is_direct=True)
    assert session_key(ANN, POLICY) == "matrix/thread/!room:hs/$1"
    assert session_key(direct, POLICY) == "matrix/direct/!room:hs/@ann:hs"
    assert (
        session_key(evolve(direct, thread="$a/b"), POLICY)
        == "matrix/direct/!room:hs/@ann:hs/$a%2Fb"
    )
    assert session_key(ANN, FLAT) == "matrix/channel/!room:hs/@ann:hs"
    assert session_key(ANN, evolve(FLAT, channel_sessions="shared")) == "matrix/channel/!room:hs"
    assert digest("a", "b") == "c14cddc033f64b9dea80ea675cf280a0"


def test_direct_chats_and_flat_channels_start_no_threads():
    assert reply_address(evolve(ANN, is_direct=True), POLICY).thread is None
    assert reply_address(ANN, FLAT).thread is None
    assert reply_address(evolve(BO, thread="$1"), FLAT).thread == "$1"


def test_a_message_that_cannot_be_a_root_is_answered_flat():
    message = evolve(ANN, can_be_root=False)
    assert reply_address(message, POLICY).thread is None
    assert session_key(message, POLICY) == session_key(ANN, FLAT)
