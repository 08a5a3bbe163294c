import json

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.desk import ANN, BO, Desk, letter, mail_desk, mail_policy
from threadwise.app.operations.platforms import replayers
from threadwise.domain import ChatMessage, ChatPolicy, ChatRules, MatrixPolicy, MattermostPolicy
from threadwise.domain.audit import replay as audit
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Difference, Regrouping
from threadwise.domain.matrix.events import RoomEvent
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.mattermost.posts import PostEvent
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.testing import matrix_event, mattermost_post

MATRIX_BOT, MATRIX_ANN = "@bot:example.org", "@ann:example.org"


def replay(records, policy):
    return audit.replay(records, policy, replayers())


def record(desk, *events, seconds_apart=1):
    """What the store would hold after these events."""
    records = []
    for seq, event in enumerate(events):
        routed = desk.receive(event, now := seq * seconds_apart)
        records.append(
            MessageRecord(
                seq=seq,
                account=desk.rules.policy.name,
                id=routed.id,
                sender=routed.sender,
                channel=routed.channel,
                thread=routed.thread or "",
                session=routed.session,
                verdict=str(routed.decision.verdict),
                reason=str(routed.decision.reason),
                facts=json.loads(json.dumps(routed.facts)),
                received_at=now,
            )
        )
    return records


def chat(**settings):
    return ChatPolicy(**{"name": "chat", "allow": ["ann", "bo"], **settings})


def in_chat(policy, *messages, **options):
    return record(Desk(ChatRules(policy, "bot")), *messages, **options)


def said(id, sender="ann", **fields):
    return ChatMessage(**{"id": id, "channel": "c", "sender": sender, "text": "hi", **fields})


def changes(records, policy):
    return {
        each.record.message_id: each.decision.reason for each in replay(records, policy).verdicts
    }


def nothing(compared):
    return Difference(compared=compared, verdicts=(), merges=(), splits=())


def one_of(*values):
    return st.sampled_from(values)


EARLIER = one_of(None, None, "0", "1", "2", "old")
MOVES = st.fixed_dictionaries(
    {
        "sender": one_of("ann", "ann", "bo", "eve", "robo", "bot"),
        "channel": one_of("c", "c", "c", "direct"),
        "thread": EARLIER,
        "mentions_bot": st.booleans(),
        "mentions_others": one_of(False, False, True),
        "edits": one_of(None, None, None, None, "0", "1"),
    }
)
CHAT_POLICIES = st.builds(
    chat,
    allow_bots=one_of((), "robo"),
    ambient_channels=one_of((), (), "c"),
    require_mention=one_of(True, True, False),
    auto_thread=st.booleans(),
    follow_threads=one_of(True, True, False),
    channel_sessions=one_of("per_user", "shared"),
    max_bot_turns=st.just(1),
)
IDS = one_of("<1@x>", "<2@x>", "<3@x>", "<4@x>")
MAILS = st.builds(
    letter,
    id=st.none() | IDS,
    sender=one_of(ANN, ANN, BO, "eve@example.net"),
    subject=one_of("Plan", "Re: Plan", "Budget"),
    references=st.lists(IDS, max_size=2).map(tuple),
    gmail_thread=one_of(None, "7", "8"),
    is_bulk=one_of(False, False, False, True),
)


@given(st.lists(MOVES, min_size=4, max_size=12), CHAT_POLICIES, one_of(1, 2_000))
def test_chat_under_the_same_settings_changes_nothing(moves, policy, seconds_apart):
    messages = [
        said(str(number), is_direct=move["channel"] == "direct", **move)
        for number, move in enumerate(moves)
    ]
    records = in_chat(policy, *messages, seconds_apart=seconds_apart)
    assert replay(records, policy) == nothing(sum(move["sender"] != "bot" for move in moves))


@given(st.lists(MAILS, max_size=8), one_of("thread", "gmail_thread_id", "subject", "sender"))
def test_mail_under_the_same_settings_changes_nothing(mails, keying):
    desk = mail_desk(allow="@example.org", session_keying=keying)
    assert replay(record(desk, *mails), desk.rules.policy) == nothing(len(mails))


def test_a_question_that_would_go_unanswered_takes_its_follow_ups_with_it():
    records = in_chat(
        chat(),
        said("1", mentions_bot=True),
        said("2", "bot", thread="1"),
        said("3", "bo", thread="1"),
    )
    assert changes(records, chat(allow="bo")) == {"1": "sender_not_allowed", "3": "not_addressed"}


def test_a_question_that_would_be_answered_brings_its_follow_ups():
    records = in_chat(chat(), said("1", "eve", mentions_bot=True), said("2", thread="1"))
    assert changes(records, chat(allow="*")) == {"1": "mention", "2": "followed_thread"}


@pytest.mark.parametrize("post", [said("t", "bot"), said("1", "bot", thread="t")])
@pytest.mark.parametrize("first_kept", [0, 1])
def test_a_thread_that_a_send_opened_stays_followed_even_once_its_record_has_expired(
    post, first_kept
):
    records = in_chat(chat(), post, said("2", thread="t"), said("3", "bo", thread="t"))
    assert changes(records[first_kept:], chat(allow="bo")) == {"2": "sender_not_allowed"}


def test_sessions_that_would_merge_or_split_are_named():
    threaded, flat = chat(), chat(auto_thread=False)
    messages = [
        said(id, by, mentions_bot=True) for id, by in (("1", "ann"), ("2", "bo"), ("3", "ann"))
    ]
    anns = (Regrouping("chat/channel/c/ann", ("chat/thread/c/1", "chat/thread/c/3")),)
    assert replay(in_chat(threaded, *messages), flat) == evolve(nothing(3), merges=anns)
    assert replay(in_chat(flat, *messages), threaded) == evolve(nothing(3), splits=anns)


def test_messages_that_gain_or_lose_a_session_are_no_merge_and_no_split():
    messages = said("1"), said("2")
    for old, new in ((True, False), (False, True)):
        records = in_chat(chat(require_mention=old), *messages)
        difference = replay(records, chat(require_mention=new))
        assert (len(difference.verdicts), difference.merges, difference.splits) == (2, (), ())


def test_a_function_that_fails_is_a_verdict_and_the_replay_goes_on():
    def broken(message, policy):
        raise KeyError

    records = in_chat(chat(), said("1", mentions_bot=True), said("2", mentions_bot=True))
    assert changes(records, chat(admission=broken)) == {"1": "policy_error", "2": "policy_error"}
    records = record(mail_desk(), letter("<1@x>"), letter("<2@x>"))
    assert changes(records, mail_policy(session_key=broken)) == {
        "<1@x>": "policy_error",
        "<2@x>": "policy_error",
    }


def test_a_room_of_two_is_direct_only_under_settings_that_do_not_name_it_or_its_predecessor():
    policy = MatrixPolicy(allow=MATRIX_ANN)
    upgrade = {"type": "m.room.tombstone", "state_key": "", "content": {"replacement_room": "!new"}}
    records = record(
        Desk(MatrixRules(policy, MATRIX_BOT)),
        RoomEvent(matrix_event("", id="$0") | upgrade, Room(id="!old")),
        RoomEvent(
            matrix_event("hi", id="$1"), Room(id="!new", members={MATRIX_BOT: "", MATRIX_ANN: ""})
        ),
        RoomEvent(matrix_event("hi", id="$2"), Room(id="!big")),
    )
    assert replay(records, policy) == nothing(2)
    for room in ("!new", "!old"):
        assert changes(records, evolve(policy, ambient_channels=room)) == {"$1": "ambient"}


def test_mattermost_usernames_are_resolved_from_the_records():
    ann, bo = "a" * 26, "b" * 26
    records = record(
        Desk(MattermostRules(MattermostPolicy(allow=ann), "o" * 26, "ops")),
        PostEvent(mattermost_post("@ops hi", id="1", sender=ann), username="ann"),
        PostEvent(mattermost_post("@ops hi", id="2", sender=bo), username="bo"),
        PostEvent(
            mattermost_post("@ops hi", id="3", sender=bo) | {"props": {"from_webhook": "true"}},
            username="bo",
        ),
    )
    assert changes(records, MattermostPolicy(allow=["ann", "bo"])) == {"2": "mention"}
    assert changes(records, MattermostPolicy(allow="ann", allow_bots="webhook:bo")) == {
        "3": "mention"
    }


def test_mail_is_regrouped_by_another_keying():
    mails = [
        letter("<1@x>", gmail_thread="7"),
        letter("<2@x>", gmail_thread="7", subject="Budget"),
        letter("<3@x>", gmail_thread="8", subject="Re: Budget", references=("<2@x>",)),
    ]
    by_gmail = mail_policy(session_keying="gmail_thread_id")
    records = record(mail_desk(), *mails)
    threads = tuple(each.session for each in records[:2])
    (merge,) = replay(records, by_gmail).merges
    assert (merge.several, replay(records, by_gmail).splits) == (threads, ())
    assert replay(records, mail_policy(session_keying="subject")) == nothing(3)

    records = record(mail_desk(session_keying="gmail_thread_id"), *mails)
    assert replay(records, mail_policy()).splits == (Regrouping(records[0].session, threads),)


@pytest.mark.parametrize("keying", ["thread", "gmail_thread_id"])
def test_a_thread_that_only_the_bots_own_mail_tied_together_holds(keying):
    desk = mail_desk(session_keying=keying)
    records = record(desk, letter("<1@x>"))
    sent = desk.post(desk.resolve(session=records[0].session).address)
    records += record(desk, letter("<2@x>", references=(sent["message_id"],)))
    assert records[0].session == records[1].session
    assert replay(records, desk.rules.policy) == nothing(2)


def test_a_hand_over_by_mail_holds_while_its_sender_is_staff():
    in_thread = {"references": ("<1@x>",)}
    desk = mail_desk(allow=ANN, staff=BO)
    records = record(
        desk,
        letter("<1@x>"),
        letter("<2@x>", BO, cc=(ANN,), **in_thread),
        letter("<3@x>", **in_thread),
        letter("<4@x>", BO, to=(ANN,), is_from_sent_folder=True, **in_thread),
        letter("<4@x>", BO, to=(ANN,), **in_thread),
        letter("<5@x>", BO, text="!resume", **in_thread),
    )
    assert [each.reason for each in records[1:]] == [
        *("taken_over", "paused", "answered_by_hand", "own_message", "staff_command")
    ]
    assert replay(records, desk.rules.policy) == nothing(5)
    assert replay(records, mail_policy(staff=BO)) == nothing(5)
    assert set(changes(records, mail_policy(allow=ANN))) == {"<2@x>", "<5@x>"}


def test_a_mail_that_was_too_large_is_left_out_and_the_rest_is_judged():
    records = record(mail_desk(), letter("<1@x>", unreadable="too large"), letter("<2@x>"))
    assert changes(records, mail_policy(allow=BO)) == {"<2@x>": "sender_not_allowed"}
