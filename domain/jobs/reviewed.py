"""What follows when a person has decided about a draft. The rules are in review.py."""

from attrs import evolve

from threadwise.domain.conversation import drafts
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Choice, HistoryEntry
from threadwise.domain.jobs import sequels
from threadwise.domain.jobs.reads import Queue, StoredTimer
from threadwise.domain.jobs.writes import (
    AddToHistory,
    Approve,
    CancelTurn,
    CloseQuestion,
    EndTimer,
    Filed,
    NotePost,
    RestartExpiry,
    Write,
)
from threadwise.domain.routing.effects import Choose, Correction, Draft, Note, SentByHand

BY_HAND = "mailbox"
DISCARDED = "discarded"


def decide(choose: Choose, job_id: str, now: float, queue: Queue) -> list[Write]:
    timer = queue.timer(choose.question_id)
    if not (timer and (draft := timer.request.draft)):
        return []
    by, queue = choose.message, queue.of(timer.account)
    choice = Choice(option=choose.option, by=by.sender, by_name=by.sender_name)
    writes = sequels.close(timer, CloseQuestion(timer.id, "decided", choose.at, choice), now)
    writes.append(EndTimer(timer.id))
    if choose.option == drafts.SEND:
        writes += [Approve(draft.job_id, f"approved {draft.job_id}"), RestartExpiry(draft.job_id)]
    elif choose.option == drafts.DISCARD:
        # A mail program may send a draft and keep no copy where the gateway looks.
        text = drafts.HAS_VANISHED if by.sender == BY_HAND else drafts.WAS_DISCARDED
        note = Note(scope=timer.session, kind=DISCARDED, text=text)
        writes += [*sequels.drop(draft, now, queue), note]
    else:
        turn = sequels.turn(job_id, _rewriting(timer, draft, choose), now, queue)
        writes += [
            *sequels.drop(draft, now, queue),
            evolve(turn, message_id=timer.request.message.id),
        ]
    return [Filed(write, timer.account, timer.record) for write in writes]


def _rewriting(timer: StoredTimer, draft: Draft, choose: Choose) -> StoredTimer:
    asked, text = timer.request.message, with_file_names(choose.message.text, choose.remote_files)
    request = evolve(
        timer.request,
        message=evolve(choose.message, text=text),
        context=(
            *timer.request.context,
            *choose.context,
            *drafts.for_rewriting(draft.letter, asked),
        ),
        trigger="message",
        choice=None,
        timers_in_a_row=0,
        draft=None,
        correction=Correction(
            asked=asked, address=choose.address or draft.address, hands_over=draft.hands_over
        ),
    )
    return evolve(timer, request=request)


def sent_by_hand(sent: SentByHand, now: float, queue: Queue) -> list[Write]:
    """Whatever became of the question, the mail has left."""
    writes: list[Write] = [
        AddToHistory(sent.session, HistoryEntry(role="assistant", text=sent.text))
    ]
    if (timer := queue.timer(sent.question_id)) and (draft := timer.request.draft):
        choice = Choice(option=drafts.SEND, by=BY_HAND, by_name=BY_HAND)
        writes += sequels.close(timer, CloseQuestion(timer.id, "decided", now, choice), now)
        writes += [
            EndTimer(timer.id),
            CancelTurn(draft.job_id),
            NotePost(draft.job_id, sent.message_id),
            RestartExpiry(draft.job_id),
        ]
    return writes
