import asyncio

from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import File

GRAPH = File("graph.png", b"\x89PNG graph", "image/png")


async def turns_for(cast, tmp_path, *posts):
    turns = {}

    async def agent(turn):
        turns[turn.message.id] = turn

    async with serving(agent, cast.account(), store=tmp_path):
        ids = [await cast.ann.say(*post) for post in posts]
        return [await eventually(lambda id_=id_: turns.get(id_)) for id_ in ids]


def told(turn):
    return [(line.kind, line.text, line.untrusted) for line in turn.context]


async def test_a_forward_is_quoted_without_a_strangers_files_or_another_private_channel(
    cast, tmp_path
):
    (team, *_), here = await cast.ann.call("GET", "users/me/teams"), await cast.channel()
    there, private = await cast.channel(), await cast.bo.channel_with(cast.bot, kind="P")
    links = [
        f"{cast.url}/{team['name']}/pl/{await author.say(channel, 'look', files=[GRAPH])}"
        for author, channel in [(cast.bo, there), (cast.cy, there), (cast.bo, private)]
    ]
    root = await cast.bo.say(here, links[0])
    allowed, strange, hidden, below = await turns_for(
        cast, tmp_path, *((here, f"{cast.at} so?\n{link}") for link in links), (here, cast.at, root)
    )
    assert told(allowed) == [("quote", "look\n(file: graph.png)", False)]
    assert allowed.context[0].sender_name == cast.bo.username
    assert told(below) == [("thread", f"{links[0]}\n(forwarded: look\n(file: graph.png))", False)]
    assert allowed.message.files == below.message.files == (GRAPH,)
    assert told(strange)[0] == ("quote", "look", True)
    assert "withheld" in strange.context[1].text
    assert [line.kind for line in hidden.context] == ["note"]
    assert strange.message.files == hidden.message.files == ()


async def test_a_reply_in_a_direct_chat_has_the_picture_and_the_exchange_around_it(cast, tmp_path):
    chat, ids = await cast.ann.direct_chat_with(cast.bot), []
    for author, text in [
        (cast.ann, "!reset"),
        (cast.ann, "plot it"),
        (cast.bot, "here"),
        (cast.ann, "thanks"),
    ]:
        ids.append(await author.say(chat, text, files=[GRAPH] * (text == "here")))
        await asyncio.sleep(0.002)  # the server's listing misses a post of the same millisecond
    await cast.ann.say(chat, "in another thread", ids[1])
    await asyncio.sleep(0.002)
    (turn,) = await turns_for(cast, tmp_path, (chat, "in red?", ids[2]))
    here = "here\n(file: graph.png)"
    assert [line.text for line in turn.context] == ["plot it", here, "thanks", here]
    assert turn.message.files == (GRAPH,)
