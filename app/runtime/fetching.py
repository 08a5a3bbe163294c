"""Putting a turn together: the stored request, and what must be fetched for it."""

import logging

from attrs import evolve

from threadwise.app.config.limits import Limits
from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection
from threadwise.domain.conversation.history import merge_context
from threadwise.domain.conversation.turn import Context, File, Turn
from threadwise.domain.delivery.layout import LetterLayout
from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.effects import Request
from threadwise.ports.store import Job
from threadwise.ports.transport import Rules, TransportError


async def build_turn(
    job: Job, request: Request, connection: Connection, rules: Rules, limits: Limits
) -> Turn:
    """What cannot be fetched fails the attempt, but the last attempt goes on without it."""
    thread: tuple[Context, ...] = ()
    files = list(request.message.files)
    notes = list(job.notes)
    if archive := connection.archive:
        try:
            if request.joins_thread and job.is_new_session:
                thread = rules.thread_context(await archive.thread(job.address), request.message.id)
            for remote in request.remote_files:
                room = limits.inbound_file_bytes - sum(len(file.data) for file in files)
                data = await archive.download(remote, room)
                if data is None:
                    text = (
                        f"The file {one_line(remote.name)!r} is too large or no longer available."
                    )
                    notes.append(Context(kind="note", text=text))
                else:
                    files.append(File(one_line(remote.name), data, one_line(remote.media_type)))
        except TransportError as error:
            if job.strikes < limits.agent_attempts:
                raise
            log(logging.WARNING, "fetch failed", turn=job.id, error=error)
            notes.append(
                Context(kind="note", text="Files or earlier messages could not be fetched.")
            )
    is_letter = isinstance(rules.layout, LetterLayout)
    return Turn(
        id=job.id,
        attempt=job.attempt,
        session=job.session or "",
        platform=connection.platform,
        account=connection.name,
        conversation=evolve(request.conversation, title_is_subject=is_letter),
        message=evolve(request.message, files=tuple(files)),
        context=merge_context(
            thread,
            job.observed,
            request.context,
            notes,
            history=job.history,
            message_id=request.message.id,
        ),
        history=job.history,
    )
