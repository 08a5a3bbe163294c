import pytest

from tests.domain.desk import Desk
from threadwise.domain import Decision, MatrixPolicy, route_matrix
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.delivery.steps import Action, Rejected
from threadwise.domain.matrix.events import RoomEvent, as_edited, read_message
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules, awaits_key, parent_to_look_up
from threadwise.domain.routing.effects import Retract, Routed
from threadwise.domain.routing.targets import UnknownTarget
from threadwise.testing import matrix_event

BOT, ANN, EVE = "@bot:example.org", "@ann:example.org", "@eve:example.net"
CHANNEL = Room(id="!r", name="Ops", members={BOT: "Robo", ANN: "Ann", EVE: "Eve"})
DIRECT = Room(id="!d", members={BOT: "Robo", ANN: "Ann"})


def desk(**settings):
    return Desk(MatrixRules(MatrixPolicy(allow=ANN, **settings), BOT))


def said(id, text="hi", **options):
    return RoomEvent(matrix_event(text, id=id, **{"mentions": BOT, **options}), CHANNEL)


def encrypted(sender=ANN, **content):
    return {"type": "m.room.encrypted", "event_id": "$e", "sender": sender, "content": content}


def quote(envelope):
    relation = envelope["relates_to"]
    return relation["m.in_reply_to"]["event_id"], "fallback" if relation[
        "is_falling_back"
    ] else "reply"


def test_a_trigger_is_quoted_once_and_later_messages_fall_back_to_the_latest_event():
    bot = desk()
    address = bot.receive(said("$1", thread="$root")).effects[0].address
    assert quote(bot.post(address, notice=True)) == ("$1", "fallback")
    assert quote(bot.post(address, notice=True)) == ("$1", "fallback")
    assert quote(bot.post(address)) == ("$1", "reply")
    assert quote(bot.post(address)) == ("$sent3", "fallback")
    bot.receive(said("$2", thread="$root", sender=EVE))
    bot.receive(said("$sent4", thread="$root", sender=BOT))
    last = bot.post(address)
    assert (last["room_id"], quote(last)) == ("!r", ("$2", "fallback"))


def test_a_refused_message_uses_up_neither_the_quote_nor_the_latest_event():
    bot = desk()
    address = bot.receive(said("$1", thread="$root")).effects[0].address
    bot.post(address, outcome=Rejected("no"))
    assert quote(bot.post(address, opens_response=False)) == ("$1", "fallback")
    assert quote(bot.post(address)) == ("$1", "reply")


def test_an_edit_names_only_its_original_and_does_not_become_the_latest_event():
    bot = desk()
    address = bot.receive(said("$root")).effects[0].address
    bot.post(address)
    assert bot.post(address, action=Action.EDIT, message_id="$sent1") == {
        "room_id": "!r",
        "relates_to": {"rel_type": "m.replace", "event_id": "$sent1"},
    }
    assert quote(bot.post(address)) == ("$sent1", "fallback")


@pytest.mark.parametrize(("auto_thread", "flat"), [(False, False), (True, True)])
def test_outside_a_thread_an_answer_is_a_plain_reply_and_leaves_no_record(auto_thread, flat):
    bot = desk(auto_thread=auto_thread)
    address = bot.receive(said("$1")).effects[0].address
    before = bot.memory
    assert bot.post(address, flat=flat) == {
        "room_id": "!r",
        "relates_to": {"m.in_reply_to": {"event_id": "$1"}},
    }
    assert bot.post(address, flat=flat, opens_response=False)["relates_to"] is None
    assert bot.memory == before


def test_the_stored_format_of_the_memory_does_not_change():
    bot, parent = desk(), matrix_event("hi", id="$1", thread="$root")
    bot.answer(RoomEvent(said("$2", reply_to="$1").event, CHANNEL, parent))
    assert bot.memory == {
        "direct/!r": "",
        "lately/!r": {"hashes": "", "senders": {"a11de4": [0, "8f4343", 0]}, "threads": {}},
        "address/matrix%2Fthread%2F!r%2F$root": {
            "channel": "!r",
            "thread": "$root",
            "anchor": None,
        },
        "followed/!r/$root": True,
        "thread/!r/$root": {"latest": "$sent1", "answered": ["$2"], "sent": ["$sent1"]},
        "thread-of/!r/$2": "$root",
    }


@pytest.mark.parametrize(
    ("target", "found", "thread", "anchor"),
    [
        ({}, None, None, None),
        ({"thread": "$1"}, said("$1"), "$1", None),
        ({"thread": "$1"}, said("$1", thread="$root"), "$root", None),
        ({"reply_to": "$1"}, said("$1"), None, "$1"),
        ({"reply_to": "$1"}, said("$1", thread="$root"), "$root", "$1"),
    ],
)
def test_a_send_goes_into_the_thread_of_the_event_that_it_names(target, found, thread, anchor):
    address = desk().resolve(found, to="!r", **target).address
    assert address == {"channel": "!r", "thread": thread, "anchor": anchor}


def test_a_send_joins_the_session_of_its_thread():
    bot = desk()
    session = bot.receive(said("$1")).session
    assert bot.resolve(said("$1"), to="!r", thread="$1") == bot.resolve(session=session)
    assert bot.resolve(session=session).session == session


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ({}, "^a Matrix send needs a session"),
        ({"to": "#ops:example.org"}, "room id"),
        ({"to": "!r", "thread": "$1"}, r"room !r has no event \$1"),
    ],
)
def test_a_send_to_no_room_or_no_event_is_refused(target, problem):
    with pytest.raises(UnknownTarget, match=problem):
        desk().resolve(**target)


@pytest.mark.parametrize(("length", "characters"), [(None, 16_000), (500, 500)])
def test_a_message_is_limited_in_bytes_whatever_the_setting(length, characters):
    layout = desk(max_message_length=length, streaming=False, rate_limit_per_second=0).rules.layout
    assert (layout.max_characters, layout.max_bytes) == (characters, 16_000)
    assert (layout.streaming, layout.rate_limit) == (False, None)


def test_a_strangers_event_costs_neither_a_request_nor_a_wait():
    policy = MatrixPolicy(allow=ANN, allow_bots="@ci:x", encryption=True)
    senders = (ANN, "@ci:x", EVE)
    replies = [matrix_event("hi", sender=sender, reply_to="$1") for sender in senders]
    assert [parent_to_look_up(event, policy) for event in replies] == ["$1", "$1", None]
    assert [awaits_key(encrypted(s, ciphertext="x"), policy) for s in senders] == [
        True,
        True,
        False,
    ]


def test_no_key_is_awaited_for_a_plain_or_redacted_event_or_without_encryption():
    policy = MatrixPolicy(allow=ANN, encryption=True)
    assert not awaits_key(matrix_event("hi"), policy)
    assert not awaits_key(encrypted(), policy)
    assert not awaits_key(encrypted(ciphertext="x"), MatrixPolicy(allow=ANN))


def test_an_encrypted_message_is_a_warning_that_names_the_fix_unless_a_stranger_sent_it():
    routed = desk().receive(RoomEvent(encrypted(ciphertext="x"), DIRECT))
    assert (routed.decision, routed.effects) == (Decision("ignore", "encrypted"), ())
    assert routed.warning.endswith('install the "e2ee" extra and set encryption = true')
    assert desk().receive(RoomEvent(encrypted(EVE, ciphertext="x"), CHANNEL)) == Routed(
        id="$e", sender=EVE, channel="!r", decision=Decision("ignore", "sender_not_allowed")
    )


def test_only_in_a_direct_chat_is_a_sender_told_that_no_key_came():
    bot, event = desk(encryption=True), encrypted(ciphertext="x")
    routed = bot.receive(RoomEvent(event, CHANNEL))
    assert (routed.effects, routed.warning) == ((), "no key that decrypts this came within 300 s")
    (say,) = bot.receive(RoomEvent(event, DIRECT)).effects
    assert (say.session, say.address) == (
        f"matrix/direct/!d/{ANN}",
        {"channel": "!d", "thread": None, "anchor": "$e"},
    )
    assert "could not decrypt" in say.text


@pytest.mark.parametrize("where", [{"redacts": "$1"}, {"content": {"redacts": "$1"}}])
def test_a_redaction_retracts_its_event_in_old_and_new_room_versions(where):
    event = {"type": "m.room.redaction", "event_id": "$2", "sender": ANN, **where}
    assert desk().receive(RoomEvent(event, CHANNEL)).effects == (Retract(message_id="$1"),)
    assert read_message(event | {"type": "m.room.message"}, CHANNEL, BOT).deletes is None


def edited(event, text, sender=ANN):
    edit = {"sender": sender, "content": {"m.new_content": {"msgtype": "m.text", "body": text}}}
    return event | {"unsigned": {"m.relations": {"m.replace": edit}}}


def test_a_fetched_event_has_its_authors_latest_text_and_stays_in_its_thread():
    event = matrix_event("old", thread="$root")
    message = read_message(as_edited(edited(event, "new")), CHANNEL, BOT)
    assert (message.text, message.thread) == ("new", "$root")
    assert as_edited(edited(event, "forged", EVE))["content"]["body"] == "old"


def test_a_threads_context_is_what_allowed_people_and_the_bot_said_before():
    thread = [
        RoomEvent(edited(matrix_event("old", id="$1"), "new"), CHANNEL),
        said("$2", sender=EVE),
        said("$3", "mine", sender=BOT),
        said("$4"),
    ]
    lines = desk().rules.thread_context(thread, "$4")
    assert [(line.sender_name, line.text) for line in lines] == [("Ann", "new"), ("Robo", "mine")]


def read(**content):
    return read_message(matrix_event("") | {"content": content}, CHANNEL, BOT)


def test_an_edit_is_read_from_its_new_content():
    relation = {"rel_type": "m.replace", "event_id": "$1"}
    message = read(**{"body": "* new", "m.new_content": {"body": "new"}, "m.relates_to": relation})
    assert (message.text, message.edits, message.channel_title) == ("new", "$1", "Ops")


@pytest.mark.parametrize(
    ("users", "expected"),
    [([BOT], (True, False)), ([BOT, ANN], (True, True)), ([ANN], (False, True))],
)
def test_mentions_of_the_bot_and_of_others_are_told_apart(users, expected):
    message = read_message(matrix_event("hi", mentions=users), CHANNEL, BOT)
    assert (message.mentions_bot, message.mentions_others) == expected


def test_a_files_body_is_a_caption_only_beside_another_name():
    plain = read(msgtype="m.file", body="a.bin", url="mxc://x/1")
    assert (plain.text, plain.files) == (
        "",
        (
            RemoteFile(
                name="a.bin", media_type="application/octet-stream", source={"url": "mxc://x/1"}
            ),
        ),
    )
    secret = {"url": "mxc://x/2", "key": {"k": "k"}, "iv": "iv", "hashes": {"sha256": "sum"}}
    captioned = read(
        msgtype="m.image",
        body="Look",
        filename="a.png",
        info={"mimetype": "image/png"},
        file=secret | {"v": "v2"},
    )
    assert (captioned.text, captioned.files) == (
        "Look",
        (RemoteFile(name="a.png", media_type="image/png", source=secret),),
    )


def test_the_library_uses_display_names_and_the_parent():
    policy, place = MatrixPolicy(allow="*"), {"bot": BOT, "room_id": "!r"}
    named = route_matrix(said("$1", "Robo: hi").event, policy, {}, members=CHANNEL.members, **place)
    assert named.text == "hi"
    parent = matrix_event("mine", id="$1", sender=BOT)
    assert (
        route_matrix(matrix_event("why?", reply_to="$1"), policy, {}, parent=parent, **place).reason
        == "reply"
    )


def test_the_library_hands_back_all_that_a_thread_needs_remembered():
    routing = route_matrix(
        said("$1", thread="$root").event, MatrixPolicy(allow="*"), {}, bot=BOT, room_id="!r"
    )
    assert routing.remember["followed/!r/$root"]
    assert routing.after_send("$2", routing.remember).remember == {
        "thread/!r/$root": {"latest": "$2", "answered": ("$1",), "sent": ("$2",)}
    }


def test_an_unnamed_rooms_title_leaves_the_bot_out():
    assert read_message(matrix_event("hi"), DIRECT, BOT).channel_title == "Ann"


def test_someones_edit_or_redaction_does_not_become_the_latest_event():
    bot = desk()
    address = bot.receive(said("$1", thread="$root")).effects[0].address
    edit = matrix_event("* hi!", id="$2")
    edit["content"] |= {
        "m.new_content": matrix_event("hi!", thread="$root")["content"],
        "m.relates_to": {"rel_type": "m.replace", "event_id": "$1"},
    }
    redaction = {"type": "m.room.redaction", "event_id": "$3", "sender": ANN, "redacts": "$0"}
    for event in (edit, redaction):
        bot.receive(RoomEvent(event, CHANNEL))
    assert quote(bot.post(address, opens_response=False)) == ("$1", "fallback")


def test_a_send_that_names_a_plain_reply_goes_into_the_thread_that_took_it_in():
    bot, parent = desk(), matrix_event("hi", id="$1", thread="$root")
    reply = RoomEvent(matrix_event("hi", id="$2", reply_to="$1"), DIRECT, parent)
    bot.receive(reply)
    further = RoomEvent(matrix_event("hi", id="$3", reply_to="$2"), DIRECT, reply.event)
    assert bot.resolve(further, to="!d", reply_to="$3").address["thread"] == "$root"


def test_an_undecrypted_message_is_recorded_in_its_thread():
    event = encrypted(**{"m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}})
    assert desk().receive(RoomEvent(event, CHANNEL)).thread == "$root"
