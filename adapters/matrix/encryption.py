"""End-to-end encryption on mautrix's OlmMachine, driven by our own sync loop, one step at a time."""

import asyncio
import logging
from contextlib import suppress
from typing import Any, cast

from mautrix.api import Method
from mautrix.client import Client
from mautrix.crypto import OlmMachine, StateStore
from mautrix.crypto.attachments import decrypt_attachment, encrypt_attachment
from mautrix.crypto.signature import sign_olm
from mautrix.errors import DecryptionError
from mautrix.types import (
    DeviceID,
    EncryptionKeyAlgorithm,
    EventType,
    QueryKeysResponse,
    RoomEncryptionStateEventContent,
    RoomID,
    ToDeviceEvent,
    UserID,
)
from mautrix.util.logging import TraceLogger
from olm.group_session import InboundGroupSession, OlmGroupSessionError

from threadwise.adapters import lenient_json
from threadwise.adapters.matrix.api import CLIENT, Api
from threadwise.adapters.matrix.keys import KeyStore
from threadwise.adapters.matrix.login import Login
from threadwise.adapters.matrix.resharing import Resharing
from threadwise.adapters.matrix.rooms import ROOMS
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.events import STEP_KEY
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost
from threadwise.ports.transport import TransportError, Vault

logger = logging.getLogger(__name__)

_MEGOLM = "m.megolm.v1.aes-sha2"
_SIGNED_KEY = "signed_curve25519"
_IN_THE_CLEAR = ("m.relates_to", STEP_KEY)
_ROTATION = ("rotation_period_ms", "rotation_period_msgs")


class _Rooms(StateStore):
    """What mautrix asks about rooms: the settings of those that it makes keys for."""

    def __init__(self) -> None:
        self.settings: dict[str, Json] = {}

    async def is_encrypted(self, room_id: RoomID) -> bool:
        return True

    async def get_encryption_info(self, room_id: RoomID) -> RoomEncryptionStateEventContent:
        settings: Any = self.settings.get(room_id, {}) | {"algorithm": _MEGOLM}
        return RoomEncryptionStateEventContent.deserialize(settings)

    async def find_shared_rooms(self, user_id: UserID) -> list[RoomID]:
        return []


class _Client(Client):
    async def query_keys(self, *arguments: Any, **options: Any) -> QueryKeysResponse:
        """No devices from a server that failed is no answer. mautrix would remember it as one."""
        response = await super().query_keys(*arguments, **options)
        response.device_keys = {
            user_id: devices
            for user_id, devices in response.device_keys.items()
            if devices or user_id.partition(":")[2] not in response.failures
        }
        return response


class _Machine(OlmMachine):
    failure: TransportError | None = None

    async def _create_outbound_sessions(self, *arguments: Any, **options: Any) -> None:
        """mautrix would go on without these devices, and they could not read the answer."""
        try:
            await super()._create_outbound_sessions(*arguments, **options)
        except TransportError as error:
            self.failure = error


class Encryption:
    def __init__(self, api: Api, login: Login, vault: Vault, clock: Clock) -> None:
        self._api = api
        self.login = login
        self._keys = KeyStore(vault, login.user_id, login.device_id)
        client = _Client(mxid=UserID(login.user_id), device_id=DeviceID(login.device_id), api=api)
        # Below ERROR it reports every device that is not cross-signed, and traces plain text.
        quiet = cast(TraceLogger, logger.getChild("mautrix"))
        quiet.setLevel(logging.ERROR)
        self._rooms = _Rooms()
        self.machine = _Machine(client, self._keys, self._rooms, log=quiet)
        self._lock = asyncio.Lock()
        self._readers: dict[str, set[str]] = {}
        self.resharing = Resharing(self.machine, self._keys, self._lock, clock)

    async def publish_keys(self, said_to_be_left: int = 0, *, has_fallback: bool = False) -> None:
        """Keys are stored before they are uploaded. A crash then repeats the upload, which is fine."""
        account, client = self.machine.account, self.machine.client
        assert account is not None
        if account.shared and has_fallback and said_to_be_left >= account.max_one_time_keys // 2:
            return
        # A sync's count may be stale, and too many new keys push out old ones that are still on offer.
        keys_on_server = (await client.upload_keys()).get(
            EncryptionKeyAlgorithm.SIGNED_CURVE25519, 0
        )
        keys = {
            "one_time_keys": account.get_one_time_keys(
                client.mxid, client.device_id, keys_on_server
            )
        }
        if not account.shared:
            keys["device_keys"] = dict_at(
                account.get_device_keys(client.mxid, client.device_id).serialize()
            )
        # Olm keeps the one before too, for messages that are on their way.
        if not (has_fallback or account.fallback_key["curve25519"]):
            account.generate_fallback_key()
        keys["fallback_keys"] = {
            f"{_SIGNED_KEY}:{key_id}": self._signed({"key": key, "fallback": True})
            for key_id, key in account.fallback_key["curve25519"].items()
        }
        await self._keys.put_account(account)
        await self._api.call(Method.POST, f"{CLIENT}/keys/upload", body=keys)
        account.shared = True
        account.mark_keys_as_published()
        await self._keys.put_account(account)

    def _signed(self, key: Json) -> Json:
        assert self.machine.account is not None
        signature = {f"ed25519:{self.login.device_id}": sign_olm(key, self.machine.account)}
        return key | {"signatures": {self.login.user_id: signature}}

    async def take_in(self, sync: Json) -> None:
        """Store a sync's room keys. The server deletes them once the position moves on."""
        async with self._lock:
            for user_id in list_at(sync, "device_lists", "changed") + list_at(
                sync, "device_lists", "left"
            ):
                self._keys.forget_devices(user_id)
                self._readers = {
                    room: users for room, users in self._readers.items() if user_id not in users
                }
            async with self._keys.room_keys_first():
                for event in list_at(sync, "to_device", "events"):
                    if event.get("type") == "m.room.encrypted":
                        await self._take_in_one(event)
            if "device_one_time_keys_count" in sync:
                # A server that knows no fallback keys leaves this out.
                unused = sync.get("device_unused_fallback_key_types", [_SIGNED_KEY])
                await self.publish_keys(
                    sync["device_one_time_keys_count"].get(_SIGNED_KEY, 0),
                    has_fallback=_SIGNED_KEY in unused,
                )

    async def _take_in_one(self, event: Json) -> None:
        try:
            await self.machine.handle_to_device_event(ToDeviceEvent.deserialize(cast(Any, event)))
        except LeaseLost:
            raise
        except Exception as error:  # anyone can send anything to a device
            logger.warning(
                "cannot read a key from %s: %s", text_at(event, "sender"), type(error).__name__
            )

    async def decrypt(self, room_id: str, event: Json) -> Json:
        """The event in the clear, or as it is if that cannot be done.

        mautrix's own decryption returns its typed events, which lose parts of the relation.
        """
        if event.get("type") != "m.room.encrypted":
            return event
        session_id = text_at(event, "content", "session_id")
        async with self._lock:
            if (room_key := await self._keys.room_key(room_id, session_id)) is None:
                return event
            try:
                session = InboundGroupSession.import_session(room_key["key"])
                plaintext, index = session.decrypt(text_at(event, "content", "ciphertext"))
                payload = dict_at(lenient_json.loads(plaintext))
            except (OlmGroupSessionError, ValueError):
                return event
            if payload.get("room_id") != room_id:
                return event
            if not await self._keys.is_first_use(
                room_id, session_id, index, text_at(event, "event_id")
            ):
                return event
        # The server checks nobody's right to what it cannot see, such as an encrypted redaction.
        kind = text_at(payload, "type")
        clear = {key: value for key, value in event["content"].items() if key in _IN_THE_CLEAR}
        return event | {
            "type": kind if kind in ("m.room.message", "m.reaction") else "unrouted",
            "content": dict_at(payload, "content") | clear,
        }

    async def has_key(self, room_id: str, session_id: str) -> bool:
        return await self._keys.room_key(room_id, session_id) is not None

    async def encrypt(self, room_id: str, content: Json) -> Json:
        """For those who are in the room now. Any change of members or devices brings a new key."""
        room = RoomID(room_id)
        async with self._lock:
            members = set(dict_at(await self._api.get(ROOMS, room_id, "joined_members"), "joined"))
            session = await self._keys.get_outbound_group_session(room)
            if session is None or session.expired or self._readers.get(room_id) != members:
                await self._share_new_key(room, members)
            encrypted = await self.machine.encrypt_megolm_event(
                room, EventType.ROOM_MESSAGE, content
            )
        return dict_at(encrypted.serialize())

    async def _share_new_key(self, room: RoomID, members: set[str]) -> None:
        self._readers.pop(room, None)
        await self._keys.remove_outbound_group_session(room)
        settings = await self._api.find(ROOMS, room, "state", "m.room.encryption")
        self._rooms.settings[room] = {
            key: settings[key]
            for key in _ROTATION
            if type(settings.get(key)) is int and 0 < settings[key] < 2**40
        }
        self.machine.failure = None
        await self.machine.share_group_session(room, list(map(UserID, members)))
        if self.machine.failure:
            raise self.machine.failure
        session = await self._keys.get_outbound_group_session(room)
        assert session is not None
        await self.resharing.note(session, set(map(UserID, members)))
        self._readers[room] = members

    @staticmethod
    def encrypt_file(data: bytes) -> tuple[bytes, Json]:
        ciphertext, secrets = encrypt_attachment(data)
        return ciphertext, dict_at(secrets.serialize())

    @staticmethod
    def decrypt_file(data: bytes, secrets: Json) -> bytes | None:
        with suppress(DecryptionError, ValueError):
            key, checksum = text_at(secrets, "key", "k"), text_at(secrets, "hashes", "sha256")
            return bytes(decrypt_attachment(data, key, checksum, text_at(secrets, "iv")))
        return None
