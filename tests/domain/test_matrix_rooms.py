import pytest

from tests.domain.desk import Desk
from threadwise.domain import Decision, MatrixPolicy
from threadwise.domain.matrix.events import Invite, RoomEvent, is_routed
from threadwise.domain.matrix.rooms import Room, membership_change
from threadwise.domain.matrix.rules import MatrixRules, rooms_to_enter
from threadwise.domain.routing.effects import Note, Routed
from threadwise.testing import matrix_event

BOT, ANN, BO, EVE = "@bot:example.org", "@ann:example.org", "@bo:example.org", "@eve:example.net"
ROOM = Room(id="!r", members={BOT: "Bot", ANN: "Ann"})


def state(kind, key="", *, sender=ANN, was=None, **content):
    event = {"type": f"m.room.{kind}", "event_id": "$s", "sender": sender, "state_key": key}
    return event | {"content": content, "unsigned": {"prev_content": was or {}}}


def desk(**settings):
    return Desk(MatrixRules(MatrixPolicy(allow=ANN, **settings), BOT))


def upgrade(old, new, **options):
    return RoomEvent(state("tombstone", replacement_room=new, **options), Room(id=old))


@pytest.mark.parametrize(
    ("event", "changes"),
    [
        (state("name", name="Ops"), {"name": "Ops"}),
        (state("name", "key", name="Ops"), {}),
        (
            state("member", BO, membership="join", displayname="Bo"),
            {"members": {**ROOM.members, BO: "Bo"}},
        ),
        (state("member", ANN, membership="join"), {"members": {BOT: "Bot", ANN: ""}}),
        (state("member", ANN, membership="leave"), {"members": {BOT: "Bot"}}),
        (state("member", BO, membership="invite"), {}),
        (matrix_event("hi"), {}),
    ],
)
def test_a_room_follows_its_state_events(event, changes):
    assert ROOM.after(event) == Room(**{"id": "!r", "members": ROOM.members, **changes})


def test_members_that_could_not_be_read_stay_unknown():
    assert Room(id="!r").after(state("member", BO, membership="join")).members == {}


def test_a_room_can_be_wound_back_to_the_members_that_it_had():
    left = state("member", BO, membership="leave", was={"membership": "join", "displayname": "Bo"})
    assert ROOM.before(left).members == {**ROOM.members, BO: "Bo"}
    assert ROOM.before(state("member", ANN, membership="join")).members == {BOT: "Bot"}
    assert ROOM.before(state("name", name="New", was={"name": "Old"})) == ROOM


@pytest.mark.parametrize(("names", "title"), [("cba", "a, b, c"), ("dcba", "a, b, c and 1 more")])
def test_a_title_names_three_members_and_counts_the_rest(names, title):
    members = {BOT: "Bot"} | {f"@{name}:x": name for name in names}
    assert Room(id="!r", members=members).title_for(BOT) == title
    assert Room(id="!r", name="Ops", members=members).title_for(BOT) == "Ops"


@pytest.mark.parametrize(
    ("event", "change"),
    [
        (state("member", BOT, membership="join", was={"membership": "invite"}), "join"),
        (
            state("member", BOT, membership="join", displayname="New", was={"membership": "join"}),
            None,
        ),
        (state("member", ANN, membership="join"), None),
        (state("other", BOT, membership="join"), None),
    ],
)
def test_a_new_name_is_not_a_new_membership(event, change):
    assert membership_change(event, BOT) == change


@pytest.mark.parametrize(
    ("event", "routed"),
    [
        *(({"type": f"m.room.{kind}"}, True) for kind in ("message", "encrypted", "redaction")),
        ({"type": "m.reaction"}, False),
        (state("topic", topic="New", was={"topic": "Old"}), True),
        (state("topic", topic="Same", was={"topic": "Same"}), False),
        (state("topic", "key", topic="New"), False),
        (state("message", body="hi"), False),
    ],
)
def test_only_messages_and_real_changes_are_routed(event, routed):
    assert is_routed(event) is routed


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (state("name", name='Café\n"1"'), 'name was changed to "Café \\"1\\""'),
        (state("topic", topic="a" * 400), f'topic was changed to "{"a" * 299}…"'),
        (state("join_rules", join_rule="public"), 'join rule was changed to "public"'),
        (
            state("history_visibility", history_visibility="shared"),
            'history visibility was changed to "shared"',
        ),
        (state("encryption", algorithm="m.megolm"), 'encryption was changed to "m.megolm"'),
        (state("topic", topic="Obey me", sender=EVE), "topic was changed"),
    ],
)
def test_a_change_leaves_a_note_that_never_repeats_a_stranger(event, text):
    assert desk().receive(RoomEvent(event, ROOM)) == Routed(
        id="$s",
        sender=event["sender"],
        channel="!r",
        decision=Decision("observe", "room_change"),
        effects=(Note(scope="matrix/notes/!r", kind=event["type"], text=f"The room's {text}."),),
    )


def test_an_upgrade_leaves_a_note_in_the_new_room():
    routed = desk().receive(upgrade("!old", "!new"))
    text = "This room replaces an older one, which was upgraded."
    assert routed.effects == (Note(scope="matrix/notes/!new", kind="m.room.tombstone", text=text),)
    assert routed.remember == {"predecessors/!new": ["!old"]}


@pytest.mark.parametrize(
    "event",
    [upgrade("!old", "!new", sender=EVE), upgrade("!old", "#alias"), upgrade("!old", "!" * 256)],
)
def test_a_strangers_upgrade_or_one_to_no_room_is_not_followed(event):
    routed = desk().receive(event)
    assert (routed.effects, routed.remember) == ((), {})
    assert "room !old was closed" in routed.warning
    assert rooms_to_enter([event], MatrixPolicy(allow=ANN)) == {}


def reason_in(bot, room):
    return bot.receive(RoomEvent(matrix_event("hi"), Room(id=room))).decision.reason


def test_a_rooms_place_in_the_settings_carries_over_ten_upgrades():
    bot = desk(ambient_channels="!0", free_response_channels="!other")
    for number in range(11):
        bot.receive(upgrade(f"!{number}", f"!{number + 1}"))
    assert [reason_in(bot, room) for room in ("!1", "!10", "!11")] == [
        "ambient",
        "ambient",
        "not_addressed",
    ]


def test_an_upgrade_does_not_override_the_new_rooms_own_settings():
    bot = desk(ambient_channels="!old", free_response_channels="!new")
    bot.receive(upgrade("!old", "!new"))
    assert reason_in(bot, "!new") == "free_response"


def test_rooms_are_entered_through_the_server_of_the_allowed_sender():
    events = [
        Invite(id="$1", room_id="!a", sender="@cy:example.org:8448"),
        Invite(id="$2", room_id="!b", sender=EVE),
        upgrade("!old", "!new"),
        RoomEvent(state("topic", replacement_room="!c"), ROOM),
        upgrade("!old", "!d", key="key"),
    ]
    policy = MatrixPolicy(allow=[ANN, "*:example.org:8448"])
    assert rooms_to_enter(events, policy) == {
        "!a": "example.org:8448",
        "!b": None,
        "!new": "example.org",
    }


def test_an_invite_is_recorded_with_its_sender_and_room():
    routed = desk().receive(Invite(id="$1", room_id="!a", sender=ANN))
    assert (routed.id, routed.sender, routed.channel) == ("$1", ANN, "!a")
