"""Each kind of message, as clients and integrations write it, and the text that it gives."""

import pytest

from threadwise.domain.matrix.events import RoomEvent, is_routed, read_message
from threadwise.domain.matrix.links import linked_to
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.mattermost.posts import PostEvent, read_post

BOT, TEXT = "@bot:hs", "org.matrix.msc1767.text"
POLL = "(poll) Lunch?\n- Pizza\n- Soup"


def read(content, kind="m.room.message"):
    event = {"type": kind, "event_id": "$1", "sender": "@ann:hs", "content": content}
    assert is_routed(event)
    return read_message(event, Room(id="!r", members={BOT: "Bot"}), BOT)


@pytest.mark.parametrize(
    ("kind", "key", "text"),
    [
        ("org.matrix.msc3381.poll.start", "org.matrix.msc3381.poll.start", lambda t: {TEXT: t}),
        ("m.poll.start", "m.poll.start", lambda t: {"m.text": t}),
        (
            "m.poll.start",
            "m.poll",
            lambda t: {"m.text": [{"mimetype": "text/html", "body": "<b>"}, {"body": t}]},
        ),
    ],
)
def test_a_poll_is_its_question_and_options(kind, key, text):
    poll = {"question": text("Lunch?"), "answers": [text("Pizza"), text("Soup")]}
    assert read({key: poll}, kind).text == POLL


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"body": "Here", "geo_uri": "geo:51.5,-0.1"}, "Here\n(location: geo:51.5,-0.1)"),
        ({"body": "At geo:1,2 now", "geo_uri": "geo:1,2"}, "At geo:1,2 now"),
        (
            {"org.matrix.msc3488.location": {"uri": "geo:1,2;u=9", "description": "Gate B"}},
            "(location: geo:1,2;u=9, Gate B)",
        ),
    ],
)
def test_a_location_has_its_coordinates(content, text):
    assert read({"msgtype": "m.location", **content}).text == text


@pytest.mark.parametrize(
    ("body", "html", "added"),
    [
        ("see this", 'see <a href="https://x.example/?a=1&amp;b=2">this</a>', "(link: this <https://x.example/?a=1&b=2>)"),
        ("the log", "<A rel=x HREF='https://x.example/l'>the <b>log</b></A>", "(link: the log <https://x.example/l>)"),
        ("Jo", "<a href=mailto:jo@x.example>Jo</a>", "(link: Jo <mailto:jo@x.example>)"),
        ("x.example/ab", '<a href="https://x.example/a">x.example/ab</a>', "(link: x.example/ab <https://x.example/a>)"),
        ("a", '<a title="1>0" href = "https://x.example">a</a>', "(link: a <https://x.example>)"),
        ("join here", 'join <a href="https://matrix.to/#/#ops:hs">here</a>', "(link: here <https://matrix.to/#/#ops:hs>)"),
        ("Ops", '<a href="matrix:roomid/abc:hs">Ops</a>', "(link: Ops <matrix:roomid/abc:hs>)"),
        ("her page", '<a href="https://x.example/#/@ann">her page</a>', "(link: her page <https://x.example/#/@ann>)"),
        ("join #ops:hs", 'join <a href="https://matrix.to/#/%23ops:hs?via=hs">Operations</a>', ""),
        ("it was [Spoiler]", "it was <span data-mx-spoiler>the butler</span>", "the butler"),
        ("", "<p>disk full</p>", "disk full"),
        pytest.param("", f"a&#{'9' * 5_000};", "a\ufffd", id="a number too long for int"),
        ("[a](https://x.example/é)", '<a href="https://x.example/%C3%A9">a</a>', ""),
        ("x.example.", '<a href="http://x.example/">x.example</a>.', ""),
        ("un**believ**able &amp; so", "un<strong>believ</strong>able &amp; so", ""),
        ("ask Bo", 'ask <a href="https://matrix.to/#/%40bo:hs">Bo Lee</a>', ""),
        ("!reset", '<a href="https://chat.example/#/user/@bot:hs">Bot</a> !reset', ""),
        ("yes", '<mx-reply><a href="https://x.example">a stranger</a></mx-reply>yes', ""),
    ],
)  # fmt: skip
def test_what_only_the_html_has_follows_the_body(body, html, added):
    message = read({"msgtype": "m.text", "body": body, "formatted_body": html})
    assert message.text == f"{body}\n{added}".strip()


def test_a_live_location_is_named_when_it_begins():
    kind = "org.matrix.msc3672.beacon_info"
    assert read({"live": True, "description": "Ann"}, kind).text.endswith("cannot be read) Ann")
    assert not is_routed({"type": kind, "state_key": "@ann:hs", "content": {"live": False}})


def test_stickers_galleries_and_inline_pictures_are_files():
    def seen(message):
        return message.text, [(file.name, file.source["url"]) for file in message.files]

    cat = {"body": "cat", "url": "mxc://hs/c"}
    assert seen(read(cat, "m.sticker")) == ("(sticker: cat)", [("cat", "mxc://hs/c")])
    gallery = {"msgtype": "dm.filament.gallery", "body": "ours", "itemtypes": [cat, cat]}
    assert seen(read(gallery)) == ("ours", [("cat", "mxc://hs/c")] * 2)
    html = '<img data-mx-emoticon src="mxc://hs/e" alt=":e:"><img src="mxc://hs/p" alt="plot"/>'
    assert seen(read({"body": ":e:", "formatted_body": html})) == (":e:", [("plot", "mxc://hs/p")])


def test_all_that_is_shown_of_an_attachment_is_text_and_its_footer_mentions_nobody():
    attachment = {
        "title": "Disk full",
        "title_link": "https://x.example/7",
        "author_name": "Grafana",
        "author_link": "https://x.example",
        "image_url": "https://x.example/7.png",
        "fields": [{"title": "Free", "value": 0}],
        "actions": [{"name": "Mute"}, {"name": "Assign", "options": [{"text": "Ann"}]}],
        "footer": "ask @bot",
    }
    post = {"id": "1", "props": {"attachments": [attachment], "card": "Since noon"}}
    message = read_post(PostEvent(post), "id", "bot")
    assert not message.mentions_bot
    assert message.text.splitlines() == [
        "Disk full",
        "Free: 0",
        "(link: https://x.example/7)",
        "(author: Grafana, https://x.example)",
        "(picture: https://x.example/7.png)",
        "(choices: Mute, Assign, Ann)",
        "(footer: ask @bot)",
        "",
        "Since noon",
    ]


NOTICE = {"msgtype": "m.notice", "body": "disk full"}


def event_of(sender, id_, content, kind="m.room.message"):
    event = {"type": kind, "event_id": id_, "sender": sender, "content": content}
    return RoomEvent(event, Room(id="!r:hs"))


def test_an_allowed_bots_notice_is_overheard_and_follows_its_edits():
    policy = MatrixPolicy(allow=["@ann:hs"], allow_bots=["@alerts:hs"], ambient_channels=["!r:hs"])
    rules, replaces = MatrixRules(policy, BOT), {"rel_type": "m.replace", "event_id": "$1"}
    edit = {"m.new_content": NOTICE | {"body": "resolved"}, "m.relates_to": replaces}
    (observed,) = rules.route(event_of("@alerts:hs", "$1", NOTICE), {}, 0).effects
    (amend,) = rules.route(event_of("@alerts:hs", "$2", edit), {}, 0).effects
    assert (observed.scope, observed.line.text) == ("matrix/ambient/!r:hs", "disk full")
    assert amend.text == "resolved"
    assert rules.route(event_of("@eve:hs", "$3", NOTICE), {}, 0).effects == ()


@pytest.mark.parametrize(
    ("sender", "kinds"), [("@ann:hs", ["thread", "note"]), ("@eve:hs", ["thread"])]
)
def test_a_note_tells_of_an_allowed_persons_reply_that_cannot_be_decrypted(sender, kinds):
    locked = event_of(sender, "$2", {"ciphertext": "x"}, "m.room.encrypted")
    rules = MatrixRules(MatrixPolicy(allow=["@ann:hs"]), BOT)
    lines = rules.thread_context([event_of("@ann:hs", "$1", {"body": "hi"}), locked], "$3")
    assert [line.kind for line in lines] == kinds


@pytest.mark.parametrize(
    ("link", "event_id"),
    [
        ("https://matrix.to/#/!r:hs/$a-b_c?via=hs", "$a-b_c"),
        ("(https://matrix.to/#/%23ops%3Ahs/%24abc).", "$abc"),
        ("https://chat.example/#/room/!r/$old:hs.example.", "$old:hs.example"),
        ("matrix:roomid/r:hs/e/abc?via=hs", "$abc"),
    ],
)
def test_a_link_to_an_event_is_found_in_each_spelling(link, event_id):
    assert linked_to({"content": {"body": f"see {link}"}}) == [event_id]
