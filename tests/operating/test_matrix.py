from urllib.parse import quote

import pytest

from tests.matrix.conftest import cast, e2ee, readers, synapse  # noqa: F401
from tests.matrix.people import PASSWORD, bodies, relation
from tests.matrix.reader import ENCRYPTION
from tests.operating.site import Site
from threadwise import UnknownTarget


async def test_the_commands_in_a_plain_room(cast, site):
    async with site.serving(matrix=cast.table()):
        room = await cast.ann.room_with_bot(cast.bo)
        root = await cast.ann.say(room, "zebra", mention=True)
        message = await site.settled(root)
        for link in (
            f"https://matrix.to/#/{quote(room)}/{quote(root)}?via=localhost",
            f"https://element.example.org/#/room/{room}/{root}",
            f"matrix:roomid/{room[1:]}/e/{root[1:]}",
            f"https://matrix.to/#/{cast.ann.id}",
        ):
            assert await site.settled(link) == message

        await site.report("send", "news", "--to", room, "--thread", root, "--wait", 30)
        _, news = await cast.ann.answers(room, 2)
        assert (bodies([news]), relation(news)[0]) == (["news"], root)
        link = f"https://matrix.to/#/{quote(room)}/{quote(news['event_id'])}?via=localhost"
        await site.report("send", "by link", "--thread", link, "--wait", 30)
        uri = f"matrix:roomid/{room[1:]}/e/{root[1:]}"
        await site.report("send", "by URI", "--reply-to", uri, "--wait", 30)
        *_, by_link, by_uri = await cast.ann.answers(room, 4)
        assert relation(by_link)[0] == root
        assert by_uri["content"]["m.relates_to"] == {"m.in_reply_to": {"event_id": root}}
        for flags, problem in (
            (["--thread", link, "--to", "!other:localhost"], "several rooms"),
            (["--thread", f"https://matrix.to/#/%23ops:localhost/{root}"], "by the alias #ops"),
            (["--thread", f"https://matrix.to/#/{room}"], "no link to a message"),
        ):
            code, _, err = await site.run("send", "lost", *flags)
            assert (code, problem in err) == (1, True), err
        elsewhere = await cast.ann.create_room(with_bot=False)
        code, _, err = await site.run("send", "news", "--to", elsewhere)
        assert code == 1
        assert "the bot is in no room" in err

        await site.settled(await cast.bo.say(room, "lunch?"))
        await site.settled(await cast.bo.say(room, "and then?", thread=root))
        assert (await site.run("replay")).out.endswith(
            "3 messages replayed\n  nothing would change\n"
        )

        vote = {"m.relates_to": {"rel_type": "m.reference", "event_id": root}}
        vote = (await cast.ann.client.room_send(room, "m.poll.response", vote)).event_id
        reaction = await site.settled(await cast.ann.react(room, root, "👍"))
        assert (reaction["verdict"], reaction["reason"]) == ("ignore", "reaction")
        causes = (await site.run("why", vote)).err
        assert ("a vote" in causes, "mattermost" in causes) == (True, False)

        await site.report("forget", "--person", cast.ann.id)
        assert [words for words in ("zebra", cast.ann.id) if site.holds(words)] == []


async def test_search_finds_a_display_name_and_a_room_name(cast, site):
    await cast.ann.client.set_displayname("Zoë Quill")
    async with site.serving(matrix=cast.table(), http=True):
        room = await cast.ann.room_with_bot(cast.bo, name="Night Shift")
        await site.settled(await cast.ann.say(room, "zebra", mention=True))
        await site.settled(await cast.bo.say(room, "okapi", mention=True))
        assert await site.found("zoe quill") == ["zebra"]
        assert await site.found("night shift") == ["okapi", "zebra"]


async def test_only_the_listener_encrypts_what_a_command_or_a_standby_queues(
    e2ee, cast, readers, url, tmp_path
):
    site, ann = Site(tmp_path, url), cast.ann
    table = cast.table(password=PASSWORD, encryption=True)
    async with site.serving(matrix=table), site.serving() as standby:
        room = await ann.room_with_bot(initial_state=[ENCRYPTION])
        await site.settled(await ann.say(room, "hi"))
        await site.report("send", "from a command", "--to", room, "--wait", 30)
        await site.settled(await standby.send("from a standby", to=room))
        with pytest.raises(UnknownTarget, match="in no room"):
            await standby.send("lost", to="!nowhere:localhost")
        await ann.say(room, "again")
        assert bodies(await ann.answers(room, 4)) == [
            "re: hi",
            "from a command",
            "from a standby",
            "re: again",
        ]
    assert len({event["content"]["sender_key"] for event in await ann.on_the_wire(room)}) == 1
