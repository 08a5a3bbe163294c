"""Each kind of message, as clients and integrations write it, and the text that it gives."""

import pytest

from threadwise.domain.matrix.events import is_routed, read_message
from threadwise.domain.matrix.rooms import Room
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
        ("it was [Spoiler]", "it was <span data-mx-spoiler>the butler</span>", "the butler"),
        ("", "<p>disk full</p>", "disk full"),
        ("[a](https://x.example/é)", '<a href="https://x.example/%C3%A9">a</a>', ""),
        ("x.example.", '<a href="http://x.example/">x.example</a>.', ""),
        ("un**believ**able &amp; so", "un<strong>believ</strong>able &amp; so", ""),
        ("ask Bo", 'ask <a href="https://matrix.to/#/%40bo:hs">Bo Lee</a>', ""),
        ("yes", '<mx-reply><a href="https://x.example">a stranger</a></mx-reply>yes', ""),
    ],
)  # fmt: skip
def test_what_only_the_html_has_follows_the_body(body, html, added):
    message = read({"msgtype": "m.text", "body": body, "formatted_body": html})
    assert message.text == f"{body}\n{added}".strip()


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
