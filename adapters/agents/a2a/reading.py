"""A task's events as an answer, which can only grow, though an artifact can be replaced.

- An artifact's text is shown once it has grown or is complete, and after the artifacts before it.
  So one that is only ever replaced is shown in its last form. Files wait for the end.
- A message while the task works is a notice, unless the answer repeats it. With no other answer,
  the last of them is the answer.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from a2a.types import Artifact, Message, Part, Role, StreamResponse, Task, TaskState, TaskStatus
from attrs import define, field
from google.protobuf.json_format import MessageToDict

from threadwise.adapters.agents.files import name_for
from threadwise.domain.conversation.answer import (
    MAX_CHARACTERS,
    MAX_FILE_BYTES,
    MAX_NOTICES,
    BadOutput,
)
from threadwise.domain.conversation.turn import File, Notice
from threadwise.domain.inputs.wire import text_at
from threadwise.ports.agent import Output

PAUSED = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
FAILED = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED, TaskState.TASK_STATE_CANCELED)
ENDED = (TaskState.TASK_STATE_COMPLETED, *PAUSED, *FAILED)
MAX_ARTIFACTS = 10_000


@define
class _Piece:
    text: str = ""
    files: list[File] = field(factory=list)
    has_grown: bool = False
    is_complete: bool = False
    shown: str = ""
    shown_files: Sequence[File] = ()

    def unshown(self) -> str | None:
        """None if what was shown is not how the text starts any more."""
        if self.text.startswith(self.shown):
            return self.text[len(self.shown) :]
        text, shown = self.text.strip(), self.shown.strip()
        return text[len(shown) :] if text.startswith(shown) or shown.startswith(text) else None


class Reader:
    def __init__(self) -> None:
        self.task_id = self.context_id = ""
        self.end: TaskStatus | None = None
        self._pieces: dict[str, _Piece] = {}
        self._speaking: _Piece | None = None
        self._said = ""
        self._answered: TaskStatus | None = None
        self._heard: set[int] = set()
        self._notices: list[str] = []
        self._last_word = Message()
        self._held = 0

    @property
    def has_notices(self) -> bool:
        return bool(self._notices)

    @property
    def artifact_count(self) -> int:
        return len(self._pieces)

    def resume(self, shown: Iterable[Artifact], answered: TaskStatus | None) -> None:
        """An earlier turn showed these, and `answered` is its question."""
        self._answered = answered
        self._heard |= {_identity(answered.message)} if answered else set()
        for artifact in shown:
            piece = self._store(artifact, append=False)
            piece.shown, piece.shown_files, piece.is_complete = piece.text, [*piece.files], True

    def take(self, event: StreamResponse) -> Iterator[Output]:
        match event.WhichOneof("payload"):
            case "task":
                self._take_task(event.task)
            case "message":
                self.context_id = event.message.context_id or self.context_id
                self.end = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event.message)
            case "status_update":
                self._note_ids(event.status_update.task_id, event.status_update.context_id)
                self._take_status(event.status_update.status)
            case "artifact_update":
                update = event.artifact_update
                self._note_ids(update.task_id, update.context_id)
                self._store(update.artifact, append=update.append).is_complete = update.last_chunk
        if self.end is None:
            yield from self._texts()

    def notices(self) -> Iterator[Notice]:
        notices, self._notices = self._notices, []
        known = "\n".join(piece.text for piece in self._pieces.values()) if notices else ""
        known += _message_text(self.end.message) if self.end else ""
        yield from (Notice(text) for text in notices if text not in known)

    def rest(self) -> Iterator[Output]:
        """What is left to show once the task has completed or paused, but for its question."""
        assert self.end
        is_paused, closing = self.end.state in PAUSED, self.end.message
        is_silent = all(
            p.text == p.shown and p.files == [*p.shown_files] for p in self._pieces.values()
        )
        if not closing.parts and is_silent and not self._said:
            closing.CopyFrom(self._last_word)
        yield from self._texts()
        yield from self.notices()
        if not is_paused and (text := self.closing_text()):
            yield from self._say(_Piece(), text)
        old = [file for piece in self._pieces.values() for file in piece.shown_files]
        files = [file for piece in self._pieces.values() for file in piece.files]
        files += _with_files([], closing.parts)
        yield from (file for file in dict.fromkeys(files) if file not in old)

    def closing_text(self) -> str:
        """That of the last status, without what it repeats."""
        text, said = _message_text(self.end.message) if self.end else "", self._said.strip()
        if text.split() == said.split() or any(text == p.text.strip() for p in self._speakers()):
            return ""
        return text.removeprefix(f"{said}\n").strip()

    def _speakers(self) -> Iterator[_Piece]:
        return (piece for piece in self._pieces.values() if piece.shown.strip() in self._said)

    def _note_ids(self, task_id: str, context_id: str) -> None:
        self.task_id, self.context_id = task_id or self.task_id, context_id or self.context_id

    def _take_task(self, task: Task) -> None:
        self._note_ids(task.id, task.context_id)
        for artifact in task.artifacts:
            self._store(artifact, append=False)
        # For a moment after its answer was sent, a task still shows the question.
        if (old := self._answered) and (
            (task.status.state, task.status.timestamp) == (old.state, old.timestamp)
            and task.status.message.message_id in ("", old.message.message_id)
        ):
            return
        latest = takewhile(lambda message: message.role == Role.ROLE_AGENT, reversed(task.history))
        for message in reversed([*latest]):
            self._take_progress(message)
        self._take_status(task.status)

    def _take_status(self, status: TaskStatus) -> None:
        if status.state in ENDED:
            self.end = status
        else:
            self._take_progress(status.message)

    def _take_progress(self, message: Message) -> None:
        if message.role == Role.ROLE_USER or _identity(message) in self._heard:
            return
        if len(self._heard) < MAX_ARTIFACTS:
            self._heard.add(_identity(message))
        if text := "\n".join(filter(None, map(_words, message.parts))).strip():
            self._last_word = message
        # There is no event for a tool call. Agents that report one send data with its name.
        calls = [MessageToDict(part.data) for part in message.parts if part.HasField("data")]
        names = [
            text_at(call, "name") for call in calls if isinstance(call, dict) and "args" in call
        ]
        self._notices = [*self._notices, *filter(None, [text, *names])][:MAX_NOTICES]

    def _store(self, artifact: Artifact, *, append: bool) -> _Piece:
        piece = self._pieces.setdefault(artifact.artifact_id, _Piece())
        self._held -= _size(piece)
        text = piece.text * append + "".join(map(_part_text, artifact.parts))
        if not append and piece.text and text != piece.text:
            piece.has_grown = text.startswith(piece.text)
        piece.has_grown |= append
        piece.text, piece.files = text, _with_files(piece.files * append, artifact.parts)
        self._held += _size(piece)
        if self._held > MAX_FILE_BYTES + MAX_CHARACTERS or len(self._pieces) > MAX_ARTIFACTS:
            limits = f"{MAX_ARTIFACTS:,} artifacts or {MAX_FILE_BYTES >> 20} MiB"
            raise BadOutput(f"the answer has over {limits}")
        return piece

    def _texts(self) -> Iterator[Output]:
        for piece in self._pieces.values():
            new = piece.unshown()
            if not self.end and (new is None or not (piece.has_grown or piece.is_complete)):
                return
            if new is None:  # what was shown cannot be taken back, so its new form follows it
                new, self._speaking = piece.text, None
            if new:
                is_repeat = not piece.shown and new.strip() == self._said.strip()
                piece.shown = piece.text
                yield from self.notices()
                yield from () if is_repeat else self._say(piece, new)
            if not (self.end or piece.is_complete):
                return

    def _say(self, piece: _Piece, text: str) -> Iterator[str]:
        text = f"\n\n{text}" if self._said and piece is not self._speaking else text
        self._speaking, self._said = piece, self._said + text
        yield text


def _identity(message: Message) -> int:
    """Each look at a task brings its messages again, and not every server gives them ids."""
    return hash((message.message_id, _message_text(message)))


def _size(piece: _Piece) -> int:
    return len(piece.text) + sum(len(file.data) for file in piece.files)


def _message_text(message: Message) -> str:
    return "\n".join(filter(None, map(_part_text, message.parts))).strip()


def _part_text(part: Part) -> str:
    match part.WhichOneof("content"):
        case "url":  # never fetched: the operator did not name that address
            return f"\n{part.filename}: {part.url}\n" if part.filename else f"\n{part.url}\n"
        case "data":
            data = json.dumps(MessageToDict(part.data), ensure_ascii=False, sort_keys=True)
            return f"\n```json\n{data}\n```\n"
    return _words(part)


def _words(part: Part) -> str:
    """A2A has no place for a model's thoughts, so ADK sends them as text with a mark."""
    return "" if MessageToDict(part.metadata).get("adk_thought") else str(part.text)


def _with_files(files: list[File], parts: Iterable[Part]) -> list[File]:
    """Parts of one name that follow each other are the chunks of one file."""
    for part in parts:
        if not part.HasField("raw"):
            continue
        if part.filename and files and files[-1].name == part.filename:
            files[-1] = File(part.filename, files[-1].data + part.raw, files[-1].media_type)
        else:
            files.append(
                File(part.filename or name_for(part.media_type), part.raw, part.media_type)
            )
    return files
