"""Putting a turn together: the stored request, and what must be fetched for it."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from attrs import evolve, frozen

from threadwise.app.logs import log
from threadwise.app.runtime.capacity import Share
from threadwise.app.runtime.connection import Connection
from threadwise.app.runtime.resources import Resources
from threadwise.domain.conversation.history import apart_from_history, files_to_fetch, merge_context
from threadwise.domain.conversation.turn import Context, File, RemoteFile, Turn
from threadwise.domain.delivery.layout import LetterLayout
from threadwise.domain.inputs.text import one_line
from threadwise.domain.jobs.sharing import SMALL_FILES_BYTES
from threadwise.domain.routing.effects import Request
from threadwise.ports.store import Job
from threadwise.ports.transport import Archive, GivesThreadFiles, Rules, TransportError

T = TypeVar("T")

_FETCH_SECONDS = 600
_UNFETCHED = Context(kind="note", text="Files or earlier messages could not be fetched.")


class Unfetched(Exception):
    """The server that has it is away."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"a file or thread cannot be fetched: {str(error) or 'no answer'}")
        self.retry_after_seconds: float | None = getattr(error, "retry_after_seconds", None)


@frozen
class TurnBuilder:
    job: Job
    connection: Connection
    rules: Rules
    share: Share
    resources: Resources

    async def build(self, request: Request) -> Turn:
        """Raises Unfetched, until the turn has waited long enough to go on without."""
        job, archive = self.job, self.connection.archive
        thread: tuple[Context, ...] = ()
        files, notes = list(request.message.files), list(job.notes)
        quoted = request.quoted_files
        if archive and request.joins_thread and job.is_new_session:
            events = await self._fetch(partial(archive.thread, job.address), notes)
            first = (request.parts or [request.message])[0]
            thread = self.rules.thread_context(events, first.id) if events else ()
            if events and isinstance(self.rules, GivesThreadFiles):
                quoted += self.rules.thread_files(events, thread)
        if archive:
            wanted, left_out = files_to_fetch(request.remote_files, quoted)
            notes += left_out
            for remote in wanted:
                files += await self._download(archive, remote, files, notes)
        about, is_letter = request.conversation, isinstance(self.rules.layout, LetterLayout)
        message, cut = apart_from_history(request.message, job.history if is_letter else ())
        return Turn(
            id=job.id,
            attempt=job.attempt,
            session=job.session or "",
            platform=self.connection.platform,
            account=self.connection.name,
            conversation=evolve(about, title_is_subject=True) if is_letter else about,
            message=evolve(message, files=tuple(files)) if files else message,
            context=merge_context(
                *(thread, job.observed, cut, request.context, notes),
                history=job.history,
                message_id=request.message.id,
            ),
            history=job.history,
            trigger=request.trigger,
            state=job.state,
            choice=request.choice,
            missed=min(job.missed, len(job.history)),
        )

    async def _download(
        self, archive: Archive, remote: RemoteFile, earlier: list[File], notes: list[Context]
    ) -> list[File]:
        """Its size is not known, so it is first tried as a small one, which waits for nobody."""
        held, name = sum(len(file.data) for file in earlier), one_line(remote.name)
        whole = self.resources.limits.inbound_file_bytes
        for limit in sorted({min(SMALL_FILES_BYTES, whole), whole}):
            if limit >= held:
                await self.share.reserve(limit)
                data = await self._fetch(partial(archive.download, remote, limit - held), notes)
                if data is not None:
                    return [File(name, data, one_line(remote.media_type))]
        notes.append(
            Context(kind="note", text=f"The file {name!r} is too large or no longer available.")
        )
        return []

    async def _fetch(self, fetch: Callable[[], Awaitable[T]], notes: list[Context]) -> T | None:
        clock, limits = self.resources.clock, self.resources.limits
        self.share.step_aside()
        try:
            async with clock.timeout(_FETCH_SECONDS):
                return await fetch()
        except (TransportError, TimeoutError) as error:
            if (
                self.resources.fetch_waits.seconds(self.job.id, clock.now())
                < limits.away_wait_seconds
            ):
                raise Unfetched(error) from None
            log(logging.WARNING, "fetch failed", turn=self.job.id, error=error)
            notes += [_UNFETCHED] * (_UNFETCHED not in notes)
            return None
