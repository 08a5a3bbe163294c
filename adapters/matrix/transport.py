"""The transport port for Matrix."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING

import aiohttp
from mautrix.api import Method

from threadwise.adapters.http import open_session, unless_refused
from threadwise.adapters.matrix import media
from threadwise.adapters.matrix.api import CLIENT, Api
from threadwise.adapters.matrix.login import Login, log_in
from threadwise.adapters.matrix.rooms import PAGE_SIZE, ROOMS, read_event
from threadwise.adapters.matrix.sending import Sender
from threadwise.adapters.matrix.settings import MatrixSettings
from threadwise.adapters.matrix.sync import Sync
from threadwise.adapters.matrix.timeline import Timelines
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.delivery.steps import Outcome, Step
from threadwise.domain.inputs.wire import Json, list_at, text_at
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.matrix.events import Invite, RoomEvent
from threadwise.domain.matrix.policy import USER_ID, WILDCARD
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.routing.targets import Target, UnknownTarget
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch, TransportError, Vault

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption

_TYPING_AFTER_SECONDS = 0.5
_TYPING_RENEWAL_SECONDS = 20


class MatrixTransport:
    def __init__(self, account: MatrixSettings, vault: Vault, clock: Clock) -> None:
        self._account = account
        self._vault = vault
        self._clock = clock
        self._session: aiohttp.ClientSession | None = None
        self._encryption: Encryption | None = None

    async def connect(self) -> MatrixRules:
        if self._session is None:
            self._session = open_session(self._account.homeserver, self._account.ca_file)
            self._api = Api(self._account.homeserver, self._session)
        login = await log_in(self._api, self._account, self._vault)
        self._rules = MatrixRules(self._account, login.user_id)
        if self._account.encryption:
            await self._set_up_encryption(login)
        self._timelines = Timelines(self._api, self._rules, self._encryption)
        self._sync = Sync(self._api, self._rules, self._timelines, self._encryption, self._clock)
        self._sender = Sender(self._api, login.user_id, self._encryption, self._clock)
        return self._rules

    async def _set_up_encryption(self, login: Login) -> None:
        from threadwise.adapters.matrix.encryption import Encryption
        from threadwise.adapters.matrix.identity import register_device

        if self._encryption is None or self._encryption.login != login:
            encryption = Encryption(self._api, login, self._vault, self._clock)
            await encryption.machine.load()
            self._encryption = encryption
        # At each connection: signing out takes a device's keys off the server.
        await register_device(self._api, self._encryption, self._vault, self._account.recovery_key)

    def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[RoomEvent | Invite]]:
        return self._sync.batches(cursor)

    def is_echo(self, event: RoomEvent | Invite) -> bool:
        return isinstance(event, RoomEvent) and event.event.get("sender") == self._rules.identity

    async def perform(self, step: Step) -> Outcome:
        return await self._sender.perform(step)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def find(self, target: Target) -> RoomEvent | None:
        if not target.to:
            return None
        room = await self._timelines.room(target.to)
        if self._rules.identity not in room.members:
            raise UnknownTarget(f"the bot is in no room with the id {target.to}")
        event = await read_event(self._api, room.id, target.post) if target.post else None
        return RoomEvent(event, room) if event else None

    async def thread(self, address: Json) -> list[RoomEvent]:
        room = await self._timelines.room(address["channel"])
        root = await read_event(self._api, room.id, address["thread"])
        path = ("_matrix/client/v1/rooms", room.id, "relations", address["thread"], "m.thread")
        replies = list_at(await self._api.find(*path, limit=str(PAGE_SIZE)), "chunk")[::-1]
        return [
            RoomEvent(await self._timelines.in_the_clear(room.id, event), room)
            for event in [root or {}, *replies]
        ]

    async def identify(self, entry: str, address: Json) -> Decider | None:
        if WILDCARD.fullmatch(entry):
            return Decider(entry)
        is_known = USER_ID.fullmatch(entry) and await self._knows(entry, address["channel"])
        return Decider(entry, mention=entry) if is_known else None

    async def _knows(self, user_id: str, room_id: str) -> bool:
        """Other servers are not asked: one that does not exist would look like one that is away."""
        member = await self._api.find(ROOMS, room_id, "state", "m.room.member", user_id)
        if text_at(member, "membership"):
            return True
        if user_id.partition(":")[2] != self._rules.identity.partition(":")[2]:
            return False
        return await unless_refused(self._api.get(f"{CLIENT}/profile", user_id)) is not None

    async def download(self, file: RemoteFile, max_bytes: int) -> bytes | None:
        return await media.download(self._api, file.source, max_bytes, self._encryption)

    async def show_activity(self, address: Json) -> None:
        await self._clock.sleep(_TYPING_AFTER_SECONDS)
        room_id = address["channel"]
        typing = (ROOMS, room_id, "typing", self._rules.identity)
        with suppress(TransportError):
            try:
                receipt = (ROOMS, room_id, "receipt", "m.read", address["anchor"])
                await self._api.call(Method.POST, *receipt)
                while True:
                    body = {"typing": True, "timeout": (_TYPING_RENEWAL_SECONDS + 10) * 1000}
                    await self._api.call(Method.PUT, *typing, body=body)
                    await self._clock.sleep(_TYPING_RENEWAL_SECONDS)
            finally:
                await self._api.call(Method.PUT, *typing, body={"typing": False})
