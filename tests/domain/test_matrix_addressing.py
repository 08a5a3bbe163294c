import pytest

from threadwise.domain.matrix.events import read_message
from threadwise.domain.matrix.rooms import FUNCTIONAL_MEMBERS, Room
from threadwise.testing.builders import matrix_event

BOT, ANN, BO, BRIDGE = (f"@{name}:example.org" for name in ("bot", "ann", "bo", "bridge"))
LINK = f"https://matrix.to/#/{BOT}"


def read(body, **content):
    event = matrix_event("") | {"content": {"msgtype": "m.text", "body": body, **content}}
    return read_message(event, Room(id="!r"), BOT)


def room(members, services):
    hint = {"type": FUNCTIONAL_MEMBERS, "state_key": "", "content": {"service_members": services}}
    return Room(id="!r", members=dict.fromkeys(members, "")).after(hint)


@pytest.mark.parametrize("content", [{}, {"m.mentions": {"user_ids": [BOT]}}])
@pytest.mark.parametrize(
    "pill",
    [
        f"[{BOT}]({LINK}) ",
        f"[Bot [ops] (new)]({LINK}): ",
        f"[Bot \\]]({LINK}?via=example.org)\n",
        "[Bot](https://matrix.to/#/%40bot%3Aexample.org)\xa0",
        "[Bot](matrix:u/bot:example.org?action=chat), ",
        f' [Bot](<{LINK}> "Bot")',
        f"**[Bot]({LINK})** ",
        f"@[Bot]({LINK})\u200b ",
        f"[Bot]({LINK})\\\n",
        f"[Bot]({LINK})",
        f"{BOT}\xa0",
        f"{BOT} : ",
        f"{BOT}：",
        f"{BOT}\r\n",
    ],
)
def test_a_leading_mention_is_removed_however_it_is_written(pill, content):
    message = read(f"{pill}!reset", **content)
    assert (message.mentions_bot, message.text) == (True, "!reset")


@pytest.mark.parametrize("body", [f"`[Bot]({LINK})` hi", f"[Bot]({LINK}.evil) hi", f"{LINK} hi"])
def test_code_a_bare_link_and_another_users_pill_mention_no_bot(body):
    assert (read(body).mentions_bot, read(body).text) == (False, body)


@pytest.mark.parametrize(
    ("members", "services", "sender", "is_direct"),
    [
        ([BOT, ANN, BRIDGE], [BRIDGE], ANN, True),
        ([BOT, ANN, BRIDGE], [BRIDGE, BOT, BO, {}], ANN, True),
        ([BOT, ANN, BRIDGE], [BRIDGE], BRIDGE, False),
        ([BOT, ANN, BRIDGE], BRIDGE, ANN, False),
        ([BOT, ANN, BO], [BOT], ANN, False),
        ([BOT, ANN, BO, BRIDGE], [BRIDGE], ANN, False),
        ([BOT, BRIDGE], [BRIDGE], BRIDGE, True),
    ],
)
def test_functional_members_are_no_party(members, services, sender, is_direct):
    then = room(members, services)
    assert then.is_direct_for(BOT, sender) == is_direct
    grown = room([*members, "@x:y", "@z:y"], services)
    assert grown.as_of(then.some_members()).is_direct_for(BOT, sender) == is_direct
