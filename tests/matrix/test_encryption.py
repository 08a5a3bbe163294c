import sqlite3
from contextlib import closing

import pytest

from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import ENCRYPTION
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.ports.transport import AccountRefused


def encrypting(cast, **settings):
    return cast.account(**{"password": PASSWORD, "encryption": True, **settings})


async def say_without_the_key(person, room, text):
    """Returns the function that sends the key after all."""
    held, send = [], person.client._send

    async def hold_back(kind, method, path, *arguments, **options):
        if "/sendToDevice/" not in path:
            return await send(kind, method, path, *arguments, **options)
        held.append(lambda: send(kind, method, path, *arguments, **options))
        return kind(*options["response_data"])

    person.client._send = hold_back
    await person.say(room, text)
    person.client._send = send
    return held[0]


async def test_an_event_whose_key_is_late_waits_across_a_restart_and_is_answered_once(
    e2ee, cast, readers, tmp_path
):
    ann = cast.ann
    async with serving(echo, encrypting(cast), store=tmp_path):
        room = await ann.room_with_bot(initial_state=[ENCRYPTION])
        send_key = await say_without_the_key(ann, room, "late")
        plain = await ann.room_with_bot()
        await ann.say(plain, "others go on")
        await ann.answers(plain, 1)
    async with serving(echo, encrypting(cast), store=tmp_path):
        assert await ann.on_the_wire(room) == []
        await send_key()
        await ann.answers(room, 1)
    async with serving(echo, encrypting(cast), store=tmp_path):
        await ann.say(room, "next")
        assert bodies(await ann.answers(room, 2)) == ["re: late", "re: next"]


async def test_a_key_that_never_comes_is_reported(e2ee, cast, readers, tmp_path, caplog):
    async with serving(echo, encrypting(cast, key_wait_seconds=0.5), store=tmp_path):
        room = await cast.ann.room_with_bot(initial_state=[ENCRYPTION])
        await say_without_the_key(cast.ann, room, "lost")
        assert bodies(await cast.ann.answers(room, 1)) == [
            "I could not decrypt your message. Please send it again."
        ]
    assert "no key that decrypts this came within 0.5 s" in caplog.text


async def test_a_change_of_members_brings_a_new_key(e2ee, cast, readers, tmp_path):
    ann, bo = readers
    async with serving(echo, encrypting(cast), store=tmp_path):
        room = await ann.room_with_bot(bo, initial_state=[ENCRYPTION])
        for count in (1, 2, 3):
            if count == 3:
                await bo.client.room_leave(room)
            await ann.say(room, "hi", mention=True)
            await ann.answers(room, count)
    first, second, third = [event["content"]["session_id"] for event in await ann.on_the_wire(room)]
    assert first == second != third


async def test_with_encryption_off_there_is_a_loud_warning_and_nothing_in_the_clear(
    e2ee, cast, readers, tmp_path, caplog
):
    async with serving(echo, cast.account(), store=tmp_path) as gateway:
        room = await cast.ann.room_with_bot(initial_state=[ENCRYPTION])
        await cast.ann.say(room, "hello")
        await gateway.send("secret", to=room)
        await eventually(lambda: "not delivered" in caplog.text and "is ENCRYPTED" in caplog.text)
    assert 'install the \\"e2ee\\" extra and set encryption = true' in caplog.text
    assert await cast.ann.on_the_wire(room) == []


async def signed_devices(cast):
    """The bot's devices whose signature by its self-signing key holds, checked with vodozemac."""
    import nio
    import vodozemac

    headers = {"Authorization": f"Bearer {cast.ann.client.access_token}"}
    query = nio.Api.to_json({"device_keys": {cast.bot_id: []}})
    keys = await (
        await cast.ann.client.send("POST", "/_matrix/client/v3/keys/query", query, headers)
    ).json()
    ((key_id, key),) = keys["self_signing_keys"][cast.bot_id]["keys"].items()
    signed = []
    for device_id, device in keys["device_keys"][cast.bot_id].items():
        device.pop("unsigned", None)
        if signature := device.pop("signatures")[cast.bot_id].get(key_id):
            vodozemac.Ed25519PublicKey.from_base64(key).verify_signature(
                nio.Api.to_canonical_json(device).encode(),
                vodozemac.Ed25519Signature.from_base64(signature),
            )
            signed.append(device_id)
    return signed


async def test_the_bot_sets_up_cross_signing_and_a_new_device_needs_the_recovery_key(
    e2ee, cast, tmp_path, caplog
):
    async with serving(echo, encrypting(cast), store=tmp_path / "first"):
        assert len(await signed_devices(cast)) == 1
    with closing(sqlite3.connect(tmp_path / "first/state.db")) as state:
        ((recovery_key,),) = state.execute(
            "SELECT value ->> '$' FROM vault WHERE key LIKE 'recovery-key%'"
        )
    async with serving(echo, encrypting(cast), store=tmp_path / "second"):
        assert "until recovery_key is set" in caplog.text
    with pytest.raises(AccountRefused, match="not this account's recovery key"):
        await Gateway(
            agent=echo, accounts=[encrypting(cast, recovery_key="wrong")], store=tmp_path / "second"
        ).serve()
    async with serving(
        echo, encrypting(cast, recovery_key=recovery_key), store=tmp_path / "second"
    ):
        assert len(await signed_devices(cast)) == 2
    assert recovery_key not in caplog.text


async def test_a_device_that_has_another_clients_keys_is_refused(e2ee, cast, readers, tmp_path):
    account = cast.account(
        encryption=True, user_id=cast.bo.id, access_token=cast.bo.client.access_token
    )
    with pytest.raises(AccountRefused, match="keys from another client"):
        await Gateway(agent=echo, accounts=[account], store=tmp_path).serve()


async def test_a_room_stays_encrypted_when_its_encryption_event_is_redacted(cast, tmp_path, caplog):
    async with serving(echo, cast.account(), store=tmp_path) as gateway:
        room = await cast.ann.room_with_bot()
        event = await cast.ann.client.room_put_state(
            room, ENCRYPTION["type"], ENCRYPTION["content"]
        )
        await cast.ann.client.room_redact(room, event.event_id)
        await gateway.send("secret", to=room)
        await eventually(lambda: "not delivered" in caplog.text)
    assert await cast.ann.from_bot(room) == []


async def test_a_bot_that_was_signed_out_publishes_its_keys_again(
    e2ee, cast, readers, tmp_path, caplog
):
    caplog.set_level("INFO", "threadwise")
    async with serving(echo, encrypting(cast), store=tmp_path):
        await cast.bot.client.logout(all_devices=True)
        room = await cast.ann.room_with_bot(initial_state=[ENCRYPTION])
        await eventually(lambda: caplog.text.count("listening") == 2)
        await cast.ann.say(room, "hi")
        assert bodies(await cast.ann.answers(room, 1)) == ["re: hi"]


async def test_an_encrypted_redaction_cancels_nothing(e2ee, cast, readers, tmp_path):
    ann, bo = readers
    async with serving(echo, encrypting(cast), store=tmp_path):
        room = await ann.room_with_bot(bo, initial_state=[ENCRYPTION])
        await bo.say(room, "hello")
    asked = await ann.say(room, "mine", mention=True)
    await bo.client.room_send(
        room, "m.room.redaction", {"redacts": asked}, ignore_unverified_devices=True
    )
    async with serving(echo, encrypting(cast), store=tmp_path):
        assert bodies(await ann.answers(room, 1)) == ["re: mine"]
