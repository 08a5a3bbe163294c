"""A turn as an A2A message, and the ids that are stored from one turn to the next."""

import json
from collections.abc import Sequence
from uuid import NAMESPACE_URL, uuid5

from a2a.types import Message, Part, Role
from attrs import frozen

from threadwise.adapters.agents.wording import preamble
from threadwise.domain.conversation.turn import HistoryEntry, Turn
from threadwise.domain.inputs.wire import Json


@frozen(kw_only=True)
class Place:
    """Where a session stands on a server. It is the session's state, and a question's data."""

    context_id: str
    task_id: str
    artifact_count: int
    has_asked: bool

    def stored(self, server_key: str) -> Json:
        ids = {"context": self.context_id, "task": self.task_id}
        return {"a2a": server_key, **ids, "artifacts": self.artifact_count, "asked": self.has_asked}


def read_place(value: object, server_key: str) -> Place | None:
    """None for what another kind of agent or another server left."""
    match value:
        case {
            "a2a": key,
            "context": str(context),
            "task": str(task),
            "artifacts": int(count),
            **rest,
        }:
            asked = bool(rest.get("asked"))
            place = Place(context_id=context, task_id=task, artifact_count=count, has_asked=asked)
            return place if key == server_key else None
    return None


def derived_id(turn: Turn, purpose: str) -> str:
    """The same on every run of the turn. Two gateways may number their turns alike."""
    name = json.dumps([purpose, turn.account, turn.session, turn.id, turn.message.id])
    return str(uuid5(NAMESPACE_URL, name))


def opening(turn: Turn, context_id: str, retold: Sequence[HistoryEntry]) -> Message:
    """The message that starts a task."""
    return _message(turn, [preamble(turn, retold), turn.message.text], context_id, "")


def reply(turn: Turn, text: str, place: Place) -> Message:
    """The person's words alone, since an agent may compare all the text with "yes"."""
    return _message(turn, [text], place.context_id, place.task_id)


def _message(turn: Turn, texts: list[str], context_id: str, task_id: str) -> Message:
    said = turn.message
    parts = [Part(text=text) for text in texts if text]
    parts += [Part(raw=f.data, filename=f.name, media_type=f.media_type) for f in said.files]
    return Message(
        message_id=derived_id(turn, "message"),
        context_id=context_id,
        task_id=task_id,
        role=Role.ROLE_USER,
        parts=parts or [Part(text="(mentions you)")],
        metadata={"sender": said.sender, "sender_name": said.sender_name},
    )
