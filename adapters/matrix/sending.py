"""Performing a step. Its key is the transaction id, and is in the event too."""

from contextlib import aclosing
from typing import TYPE_CHECKING, cast

from mautrix.api import Method

from threadwise.adapters.http import NoAnswer, outcome_of
from threadwise.adapters.matrix import media
from threadwise.adapters.matrix.api import Api, ServerError
from threadwise.adapters.matrix.content import (
    file_content,
    in_the_clear,
    reaction_content,
    text_content,
)
from threadwise.adapters.matrix.rooms import ROOMS, is_encrypted, joined, pages
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.layout import PartKind
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Outcome, Rejected, Step
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.matrix.events import STEP_KEY
from threadwise.domain.matrix.rules import MatrixEnvelope
from threadwise.ports.clock import Clock

if TYPE_CHECKING:
    from threadwise.adapters.matrix.encryption import Encryption


class Sender:
    def __init__(
        self,
        api: Api,
        user_id: str,
        encryption: "Encryption | None",
        clock: Clock,
    ) -> None:
        self._api = api
        self._encryption = encryption
        self._user_id = user_id
        self._clock = clock
        self._limited_until = 0.0

    async def perform(self, step: Step) -> Outcome:
        if (wait := self._limited_until - self._clock.now()) > 0:
            return NotSent("the homeserver's rate limit is reached", wait)
        try:
            return await self._perform(step)
        except NoAnswer as error:
            return outcome_of(error)
        except ServerError as error:
            if error.retry_after_seconds is not None:
                self._limited_until = self._clock.now() + error.retry_after_seconds
            # Synapse has no errcode for a root that it does not accept.
            if error.is_final and error.status == 400 and _root_is_untried(step):
                return Rejected(str(error), thread_gone=True)
            return outcome_of(error)

    async def _perform(self, step: Step) -> Outcome:
        room_id = cast(MatrixEnvelope, step.envelope)["room_id"]
        if step.action is Action.DELETE:
            return await self._put(room_id, "redact", str(step.message_id), step.key, body={})
        if step.tries and (event_id := await self._find_earlier_try(room_id, step)):
            return Delivered(event_id)
        if step.action is Action.REACT:
            return await self._react(room_id, step)
        # Asked each time: the sync loop may be behind, or running in another process.
        must_encrypt = await is_encrypted(self._api, room_id)
        encryption = self._encryption if must_encrypt else None
        if must_encrypt and encryption is None:
            return Rejected(f"room {room_id} is encrypted; set encryption = true")
        members = await joined(self._api, room_id) if step.part.mentions else set()
        content = (
            await self._upload(step.part.files[0], encryption)
            if step.part.files
            else text_content(step, members - {self._user_id})
        )
        if isinstance(content, Rejected):
            return content
        if step.part.files and not must_encrypt and await is_encrypted(self._api, room_id):
            return NotSent("the room became encrypted during the upload")
        kind = "m.room.encrypted" if encryption else "m.room.message"
        content = await encryption.encrypt(room_id, content) if encryption else content
        return await self._put(room_id, "send", kind, step.key, body=content | in_the_clear(step))

    async def _react(self, room_id: str, step: Step) -> Outcome:
        """Never encrypted: a reaction is only its relation, which the server sees in any case."""
        if not step.envelope["relates_to"]:
            return Rejected("there is no message to react to")
        return await self._put(room_id, "send", "m.reaction", step.key, body=reaction_content(step))

    async def _upload(self, file: File, encryption: "Encryption | None") -> Json | Rejected:
        # Synapse cuts the connection of an upload that is far too large, which would be retried.
        limit = await media.max_upload_bytes(self._api)
        if limit is not None and len(file.data) > limit:
            return Rejected(f"the homeserver takes files of up to {limit:,} bytes", file=0)
        try:
            return file_content(file, await media.upload(self._api, file, encryption))
        except ServerError as error:
            if error.is_final:
                return Rejected(str(error), file=0)
            raise

    async def _put(self, *path: str, body: dict[str, object]) -> Delivered:
        return Delivered(
            text_at(await self._api.call(Method.PUT, ROOMS, *path, body=body), "event_id")
        )

    async def _find_earlier_try(self, room_id: str, step: Step) -> str | None:
        """A server forgets transaction ids after a while, and a new device has its own."""
        async with aclosing(
            pages(self._api, room_id, "b", only={"senders": [self._user_id]})
        ) as own:
            for event in await anext(own):
                if text_at(event, "content", STEP_KEY) == step.key:
                    return text_at(event, "event_id")
        return None


def _root_is_untried(step: Step) -> bool:
    in_thread = text_at(step.envelope, "relates_to", "rel_type") == "m.thread"
    return in_thread and (step.opens_response or step.part.kind is not PartKind.CONTENT)
