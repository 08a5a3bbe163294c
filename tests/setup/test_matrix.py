import nio
from aiohttp import web

from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import CAN_ENCRYPT
from tests.setup.commands import terminal, web_server
from tests.support.running import process
from threadwise.adapters.matrix.checks import discover

ENCRYPTED = [nio.EnableEncryptionBuilder().as_dict()]


async def devices(matrix):
    return {device.id for device in (await matrix.bot.client.devices()).devices}


async def joined_room(matrix, **options):
    room = await matrix.ann.create_room(**options)
    await matrix.bot.client.join(room)
    return room


async def test_from_nothing_to_an_answer_with_a_check_beside_the_gateway(cli, matrix):
    before = await devices(matrix)
    async with terminal("init", "matrix", "--url", matrix.url) as screen:
        await screen.answer("user id", matrix.bot_id)
        await screen.answer("password", PASSWORD)
        await screen.answer("Who may", matrix.ann.id)
        await screen.answer("The agent")
        assert await screen.exit_code() == 0
    assert "export MATRIX_PASSWORD=" in screen.screen
    assert PASSWORD not in screen.screen + cli.file.read_text()
    assert cli.written()["matrix"].get("encryption", False) == CAN_ENCRYPT
    assert cli.written()["matrix"]["gather_seconds"] == 1.5

    cli.export(MATRIX_PASSWORD=PASSWORD)
    assert (await cli.check()).problems == []
    assert await devices(matrix) == before

    async with process(cli.folder):
        room = await matrix.ann.room_with_bot()
        with_gateway = await devices(matrix)
        report = await cli.check()
        assert report.problems == []
        assert "saved token" in report.about("login")
        await matrix.ann.say(room, "hello", mention=True)
        assert bodies(await matrix.ann.answers(room, 1)) == ["You said: hello"]
        assert await devices(matrix) == with_gateway


async def test_a_wrong_login_is_named_and_never_shown(cli, matrix):
    before = await devices(matrix)
    for settings, fix in [
        ({"access_token": "syt_not_this_one"}, "set access_token"),
        ({"password": "not_this_one"}, "correct password"),
        ({"access_token": matrix.ann.client.access_token}, "correct user_id"),
        ({"homeserver": f"{matrix.url}/element"}, "set homeserver"),
    ]:
        report = await cli.check(matrix=matrix.table(**settings))
        assert (report.code, report.problems) == (1, [("fault", "login")])
        assert fix in report.about("login")
        assert "not_this_one" not in str(report)
    assert await devices(matrix) == before


async def test_a_room_that_the_bot_is_not_in_and_a_user_who_does_not_exist(cli, matrix):
    joined, invited = await joined_room(matrix), await matrix.ann.create_room()
    table = matrix.table(ambient_channels=[joined, invited], allow=["@nobody:localhost"])
    report = await cli.check(matrix=table)
    assert report.problems == [("warning", "allow"), ("fault", "ambient_channels")]
    assert invited in report.about("ambient_channels")
    assert await matrix.ann.sees_bot_as(invited, "invite")
    assert await matrix.ann.from_bot(joined) == []


async def test_an_encrypted_room_with_encryption_off(cli, matrix):
    plain = await joined_room(matrix)
    secret = await joined_room(matrix, name="Board", initial_state=ENCRYPTED)
    await matrix.ann.client.room_invite(secret, matrix.bo.id)
    await matrix.bo.client.join(secret)  # so that it is no direct chat
    report = await cli.check(matrix=matrix.table())
    assert report.problems == [("fault", "encryption")]
    assert f'"Board" ({secret})' in report.about("encryption")
    assert "set encryption = true" in report.about("encryption")
    assert (await cli.check(matrix=matrix.table(allow_channels=[plain]))).problems == []


async def test_a_device_whose_keys_belong_to_another_state(cli, matrix, e2ee):
    table = matrix.table(encryption=True)
    cli.configure(matrix=table)
    async with process(cli.folder):
        assert (await cli.check()).problems == []
    report = await cli.check(matrix=table, store={"directory": "elsewhere"})
    assert report.problems == [("fault", "encryption")]
    assert "log in with password" in report.about("encryption")


async def test_the_homeserver_is_found_from_the_user_id(certificates):
    published = ["https://matrix.example.org/", "http://cleartext.example.org"]

    async def well_known(request):
        assert request.path == "/.well-known/matrix/client"
        return web.json_response({"m.homeserver": {"base_url": published.pop(0)}})

    async with web_server(well_known, certificates.for_server) as url:
        name = url.removeprefix("https://")
        assert await discover(name, certificates.ca_file) == "https://matrix.example.org"
        assert await discover(name, certificates.ca_file) == url
