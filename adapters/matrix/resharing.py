"""Room keys that some devices did not get, because their server was away or they had no key left.

The answer does not wait for them: a room can have a member whose server is gone for good. The key is
kept as it was before its first message, and is sent when it can be, so they read that message too.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from attrs import define
from mautrix.crypto import OlmMachine, OutboundGroupSession
from mautrix.types import DeviceID, EventType, RoomKeyEventContent, UserID

from threadwise.adapters.matrix.keys import KeyStore
from threadwise.domain.jobs.backoff import Backoff
from threadwise.ports.clock import Clock

logger = logging.getLogger(__name__)

_PAUSE = Backoff(300)
_GIVE_UP_AFTER_SECONDS = 7 * 24 * 3600
_MAX_KEYS = 1_000


@define(eq=False)
class _OwedKey:
    key: RoomKeyEventContent
    users: set[UserID]
    served: set[tuple[UserID, DeviceID]]
    made_at: float
    tried_at: float
    tries: int = 1

    @property
    def due_at(self) -> float:
        return self.tried_at + _PAUSE.after(self.tries)

    def has_served(self, user_id: UserID, devices: Iterable[DeviceID] | None) -> bool:
        """`devices` is None if they are not known."""
        return devices is not None and all((user_id, each) in self.served for each in devices)


@contextmanager
def _left_for_the_next_try() -> Iterator[None]:
    """mautrix raises a bare Exception for a device without keys. A lost lease ends the sync loop."""
    try:
        yield
    except Exception as error:
        logger.debug("cannot share a room key yet: %s", type(error).__name__)


class Resharing:
    def __init__(
        self, machine: OlmMachine, keys: KeyStore, lock: asyncio.Lock, clock: Clock
    ) -> None:
        self._machine = machine
        self._keys = keys
        self._lock = lock
        self._clock = clock
        self._owed: list[_OwedKey] = []

    async def note(self, session: OutboundGroupSession, members: set[UserID]) -> None:
        """For a key that was just shared, and has encrypted nothing yet."""
        served, now = session.users_shared_with | session.users_ignored, self._clock.now()
        owed = _OwedKey(session.share_content, members, served, made_at=now, tried_at=now)
        owed.users = {
            user_id
            for user_id in members
            if not owed.has_served(user_id, await self._keys.get_devices(user_id))
        }
        if owed.users:
            logger.warning(
                "a device of %d of the members of %s cannot get its key yet",
                *(len(owed.users), session.room_id),
            )
            self._owed = [*self._owed, owed][-_MAX_KEYS:]

    async def run(self) -> None:
        while True:
            await self._clock.sleep(1)
            for owed in [each for each in self._owed if each.due_at <= self._clock.now()]:
                with _left_for_the_next_try():
                    await self._share(owed)
                owed.tries, owed.tried_at = owed.tries + 1, self._clock.now()
            oldest = self._clock.now() - _GIVE_UP_AFTER_SECONDS
            self._owed = [each for each in self._owed if each.users and each.made_at > oldest]

    async def _share(self, owed: _OwedKey) -> None:
        """The two requests that can wait for another server hold no lock."""
        machine = self._machine
        try:
            listed = await machine._fetch_keys(list(owed.users), include_untracked=True)
        finally:
            # The lists may have changed on the way, so no later key is shared by them.
            for user_id in owed.users:
                self._keys.forget_devices(user_id)
        unserved = {
            user_id: {
                key: each for key, each in devices.items() if (user_id, key) not in owed.served
            }
            for user_id, devices in listed.items()
        }
        with _left_for_the_next_try():
            await machine._create_outbound_sessions_locked(unserved)
        for user_id, devices in unserved.items():
            for device_id, device in devices.items():
                if await self._keys.has_session(device.identity_key):
                    async with self._lock:
                        await machine.send_encrypted_to_device(device, EventType.ROOM_KEY, owed.key)
                    owed.served.add((user_id, device_id))
            if owed.has_served(user_id, devices):
                owed.users.remove(user_id)
