"""A person whose client syncs, so that it can read and write in encrypted rooms too."""

import io
from importlib.util import find_spec

import nio

from tests.matrix.people import Person
from tests.support.waiting import eventually

CAN_ENCRYPT = bool(find_spec("olm") and find_spec("vodozemac"))
ENCRYPTION = {
    "type": "m.room.encryption",
    "state_key": "",
    "content": {"algorithm": "m.megolm.v1.aes-sha2"},
}


class Reader(Person):
    async def sync(self):
        await self.client.sync(
            timeout=0, set_presence="offline", sync_filter={"room": {"timeline": {"limit": 50}}}
        )
        if self.client.should_upload_keys:
            await self.client.keys_upload()
        if self.client.should_query_keys:
            await self.client.keys_query()

    async def say(self, room, text, **options):
        await self.sync()
        await eventually(lambda: self._knows(room))
        return await super().say(room, text, **options)

    async def _knows(self, room):
        return room in self.client.rooms or await self.sync()

    async def from_bot(self, room):
        """Decrypted by nio. Nothing is returned while one of them cannot be read."""
        await self.sync()
        events = await super().from_bot(room)
        return [] if any(event["type"] == "m.room.encrypted" for event in events) else events

    async def on_the_wire(self, room):
        path = f"/_matrix/client/v3/rooms/{room}/messages?dir=f&limit=1000"
        response = await self.client.send(
            "GET", path, headers={"Authorization": f"Bearer {self.client.access_token}"}
        )
        return [
            e
            for e in (await response.json())["chunk"]
            if e["sender"] == self._bot_id and "state_key" not in e
        ]

    async def send_file(self, room, file, caption=None):
        await self.sync()
        encrypt = self.client.rooms[room].encrypted
        response, secrets = await self.client.upload(
            io.BytesIO(file.data), file.media_type, encrypt=encrypt, filesize=len(file.data)
        )
        location = (
            {"file": secrets | {"url": response.content_uri}}
            if encrypt
            else {"url": response.content_uri}
        )
        return await self.say(
            room,
            caption or file.name,
            msgtype="m.image",
            filename=file.name,
            info={"mimetype": file.media_type},
            **location,
        )

    async def download(self, event):
        secrets = event["content"].get("file")
        data = (await self.client.download((secrets or event["content"])["url"])).body
        if secrets:
            return nio.crypto.decrypt_attachment(
                data, secrets["key"]["k"], secrets["hashes"]["sha256"], secrets["iv"]
            )
        return data


async def reader(cast, name, directory):
    directory.mkdir(exist_ok=True)
    config = nio.AsyncClientConfig(encryption_enabled=CAN_ENCRYPT)
    person = await cast.person(name, store_path=str(directory), config=config)
    person = Reader(person.client, cast.bot_id)
    await person.sync()
    return person


def as_shown(events):
    """The messages as a client shows them: originals, with their latest text."""
    shown = {}
    for event in events:
        relates_to = event["content"].get("m.relates_to", {})
        if relates_to.get("rel_type") == "m.replace":
            assert set(relates_to) == {"rel_type", "event_id"}
            content = event["content"]
            assert content["m.mentions"] == content["m.new_content"]["m.mentions"] == {}
            shown[relates_to["event_id"]]["content"]["body"] = event["content"]["m.new_content"][
                "body"
            ]
        elif "body" in event["content"]:
            shown[event["event_id"]] = event
    return list(shown.values())
