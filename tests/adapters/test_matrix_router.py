"""The Matrix router, fed with what nio and mautrix make of events."""

import asyncio
import copy
import json
import shelve
import subprocess
import sys
from types import MappingProxyType

import nio
import pytest
from mautrix.types import Event, Member, Membership, MessageEvent

from threadwise import MatrixRouter
from threadwise.domain import MatrixPolicy, replied_to, route_matrix
from threadwise.testing import matrix_event

BOT, ANN, BO, ROOM = "@bot:example.org", "@ann:example.org", "@bo:example.org", "!room:example.org"
CHANNEL = [BOT, ANN, BO]
POLICY = MatrixPolicy(allow="*")
MEGOLM = "m.megolm.v1.aes-sha2"


def by_nio(event):
    return nio.Event.parse_event(copy.deepcopy(event))


def by_mautrix(event):
    return Event.deserialize(copy.deepcopy(event))


def secret_and_envelope(event):
    """As clients encrypt it: the relation stays outside."""
    content = dict(event["content"])
    clear = {"algorithm": MEGOLM, "device_id": "D", "sender_key": "key"}
    clear |= {"m.relates_to": content.pop("m.relates_to")} if "m.relates_to" in content else {}
    secret = json.dumps({"type": event["type"], "room_id": ROOM, "content": content})
    return secret, event | {"type": "m.room.encrypted", "content": clear}


def decrypted_by_nio(event):
    pytest.importorskip("vodozemac")
    from nio.crypto import InboundGroupSession, Olm, OutboundGroupSession
    from nio.store import SqliteMemoryStore

    secret, envelope = secret_and_envelope(event)
    machine, session = Olm(BOT, "B", SqliteMemoryStore(BOT, "B")), OutboundGroupSession()
    machine.inbound_group_store.add(InboundGroupSession(session.session_key, "sign", "key", ROOM))
    session.shared = True
    envelope["content"] |= {"session_id": session.id, "ciphertext": session.encrypt(secret)}
    return machine.decrypt_megolm_event(by_nio(envelope), ROOM)


def decrypted_by_mautrix(event):
    olm = pytest.importorskip("olm")
    from mautrix.client import Client
    from mautrix.client.state_store import MemoryStateStore
    from mautrix.crypto import InboundGroupSession, MemoryCryptoStore, OlmMachine

    async def decrypt():
        client, store = Client(BOT, "B", base_url="http://127.0.0.1"), MemoryCryptoStore(BOT, "")
        await client.api.session.close()
        machine = OlmMachine(client, store, MemoryStateStore())
        await machine.load()
        own = machine.account  # the keys of any other device would be asked of a server
        secret, envelope = secret_and_envelope(event)
        session = olm.OutboundGroupSession()
        inbound = InboundGroupSession(session.session_key, own.signing_key, own.identity_key, ROOM)
        await store.put_group_session(ROOM, own.identity_key, session.id, inbound)
        envelope["content"] |= {"session_id": session.id, "ciphertext": session.encrypt(secret)}
        envelope["content"] |= {"device_id": "B", "sender_key": own.identity_key}
        return await machine.decrypt_megolm_event(by_mautrix(envelope))

    return asyncio.run(decrypt())


def edit_of(original):
    new = matrix_event("now you", mentions=BOT)["content"]
    relation = {"rel_type": "m.replace", "event_id": original}
    event = matrix_event("* now you", id="$edit")
    event["content"] |= {"m.new_content": new, "m.relates_to": relation}
    return event


CONVERSATION = [
    (matrix_event("hi", id="$root", mentions=BOT), "mention", "$root"),
    (matrix_event("hello", id="$answer", sender=BOT, thread="$root"), "own_message", None),
    (matrix_event("more", id="$more", thread="$root"), "followed_thread", "$root"),
    (matrix_event("why?", id="$why", reply_to="$answer"), "reply", "$root"),
    (matrix_event("and?", id="$and", reply_to="$more"), "followed_thread", "$root"),
    (matrix_event("so?", id="$so", reply_to="$why"), "followed_thread", "$root"),
    (matrix_event("lunch?", id="$lunch"), "not_addressed", None),
    (matrix_event("yes", id="$yes", reply_to="$lunch"), "not_addressed", None),
    (edit_of("$lunch"), "edit_adds_mention", "$lunch"),
]


@pytest.mark.filterwarnings("ignore:The sender_key field")
@pytest.mark.parametrize(
    "parse", [dict, by_nio, by_mautrix, decrypted_by_nio, decrypted_by_mautrix]
)
def test_a_conversation_is_routed_alike_whoever_has_parsed_it(parse):
    router = MatrixRouter(POLICY, {}, bot=BOT)
    for event, reason, root in CONVERSATION:
        parsed = parse(event)
        routing = router.route(parsed, CHANNEL)
        assert (routing.reason, (routing.relates_to or {}).get("event_id")) == (reason, root)
        assert replied_to(parsed) == replied_to(event)
        place = {"bot": BOT, "room_id": ROOM}
        assert route_matrix(parsed, POLICY, {}, **place) == route_matrix(event, POLICY, {}, **place)


def test_both_clients_take_the_built_event_for_a_message():
    event = matrix_event("hi", mentions=BOT, thread="$root", reply_to="$last", room_id="!ops:x")
    assert isinstance(by_nio(event), nio.RoomMessageText)
    assert isinstance(parsed := by_mautrix(event), MessageEvent)
    assert (parsed.room_id, parsed.content.get_thread_parent()) == ("!ops:x", "$root")


@pytest.mark.parametrize("parse", [by_nio, by_mautrix])
def test_a_parent_from_before_the_memory_can_be_passed(parse):
    reply, parent = matrix_event("why?", reply_to="$old"), matrix_event("", id="$old", sender=BOT)
    routing = MatrixRouter(POLICY, {}, bot=BOT).route(reply, CHANNEL, parent=parse(parent))
    assert routing.reason == "reply"


@pytest.mark.parametrize("parse", [by_nio, by_mautrix])
def test_an_event_that_is_still_encrypted_says_so(parse):
    _, envelope = secret_and_envelope(matrix_event("hi"))
    envelope["content"] |= {"session_id": "s", "ciphertext": "c"}
    assert MatrixRouter(POLICY, {}, bot=BOT).route(parse(envelope), CHANNEL).reason == "encrypted"


@pytest.mark.parametrize(
    "thing",
    [
        None,
        json.dumps(matrix_event("hi")),
        MappingProxyType(matrix_event("hi")),
        by_mautrix(matrix_event("hi")).content,
        nio.MatrixRoom(ROOM, BOT),
        nio.TypingNoticeEvent([ANN]),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_what_is_no_event_is_refused_by_name(thing):
    for call in (
        lambda: MatrixRouter(POLICY, {}, bot=BOT).route(thing, CHANNEL),
        lambda: route_matrix(thing, POLICY, {}, bot=BOT, room_id=ROOM),
        lambda: replied_to(thing),
    ):
        with pytest.raises(TypeError, match=f"not {type(thing).__name__}"):
            call()


def nio_room(*joined, invited=(), really_joined=None):
    room = nio.MatrixRoom(ROOM, BOT)
    for user in (*joined, *invited):
        room.add_member(user, None, None, invited=user in invited)
    if really_joined:
        room.update_summary(nio.RoomSummary(0, really_joined))
    return room


JOINED, INVITED = Member(Membership.JOIN), Member(Membership.INVITE)


@pytest.mark.parametrize(
    ("room", "reason"),
    [
        ({BOT, ANN}, "direct"),
        ({BOT: JOINED, ANN: JOINED, BO: INVITED}, "direct"),
        (dict.fromkeys(CHANNEL, JOINED), "not_addressed"),
        (nio_room(BOT, ANN, invited=[BO]), "direct"),
        (nio_room(*CHANNEL), "not_addressed"),
        (nio_room(BOT, ANN, really_joined=50), "not_addressed"),
        (nio_room(ANN, really_joined=2), "direct"),
    ],
)
def test_a_direct_chat_is_known_by_who_has_joined(room, reason):
    assert MatrixRouter(POLICY, {}, bot=BOT).route(matrix_event("hi"), room).reason == reason


@pytest.mark.parametrize(
    "profile",
    [
        "Ops",
        {"display_name": "Ops"},
        Member(Membership.JOIN, None, "Ops"),
        nio.MatrixUser(BOT, "Ops"),
    ],
)
def test_the_bots_display_name_is_cut_from_the_text(profile):
    event = matrix_event("Ops: hi", mentions=BOT)
    assert MatrixRouter(POLICY, {}, bot=BOT).route(event, {BOT: profile}).text == "hi"


def test_nothing_that_routing_needs_can_be_left_out():
    router, event = MatrixRouter(POLICY, {}, bot=BOT), matrix_event("hi")
    for room in (None, ROOM):
        with pytest.raises(TypeError, match="the joined members"):
            router.route(event, room)
    with pytest.raises(ValueError, match="the members lack"):
        router.route(event, [ANN])
    with pytest.raises(TypeError, match="no event_id or sender"):
        router.route(event["content"], CHANNEL)
    del event["room_id"]
    with pytest.raises(TypeError, match="room_id is needed"):
        router.route(by_nio(event), CHANNEL)
    assert router.route(by_nio(event), nio_room(BOT, ANN)).session == (
        router.route(event, [BOT, ANN], room_id=ROOM).session
    )
    with pytest.raises(TypeError, match="mutable mapping"):
        MatrixRouter(POLICY, MappingProxyType({}), bot=BOT)


def test_a_response_is_rendered_and_its_messages_are_remembered():
    router = MatrixRouter(POLICY, {}, bot=BOT)
    routing = router.route(matrix_event("hi", id="$root", mentions=BOT), CHANNEL)
    assert "format" not in routing.content("plain")
    content = routing.after_send("$one").content("**b** <i>")
    assert content["formatted_body"] == "<p><strong>b</strong> &lt;i&gt;</p>"
    assert content["m.relates_to"]["m.in_reply_to"] == {"event_id": "$one"}
    assert routing.after_send("$two").remember[f"thread/{ROOM}/$root"]["sent"] == ("$one", "$two")


def test_the_cap_on_bots_lapses_by_the_clock():
    policy = MatrixPolicy(allow="*", allow_bots=[BO], max_bot_turns=1)
    router = MatrixRouter(policy, {}, bot=BOT, clock=iter([0, 3599, 3600]).__next__)
    reasons = [router.route(matrix_event("hi", sender=BO, mentions=BOT), CHANNEL) for _ in range(3)]
    assert [each.reason for each in reasons] == ["mention", "bot_turn_cap", "mention"]


KILLED = f"""
import os, shelve, sys
from threadwise import MatrixRouter
from threadwise.domain import MatrixPolicy
from threadwise.testing import matrix_event

router = MatrixRouter(MatrixPolicy(allow="*"), shelve.open(sys.argv[1]), bot="{BOT}")
router.route(matrix_event("hi", id="$root", mentions="{BOT}"), {CHANNEL})
for number in range(30):  # the thread's entry outgrows its place in the file
    router.route(matrix_event("more", id=f"${{number:040}}", thread="$root"), {CHANNEL})
os._exit(0)
"""


def test_a_shelf_outlasts_a_bot_that_is_killed(tmp_path):
    subprocess.check_call([sys.executable, "-c", KILLED, tmp_path / "memory"])
    with shelve.open(tmp_path / "memory") as memory:
        router = MatrixRouter(POLICY, memory, bot=BOT)
        routing = router.route(matrix_event("again", thread="$root"), CHANNEL)
        assert routing.reason == "followed_thread"
        assert len(memory[f"thread/{ROOM}/$root"]["answered"]) == 31
