"""The promises of docs/review.md about what leaves, checked once all is quiet."""

import re
from collections import defaultdict
from itertools import pairwise

from tests.simulation.model.responses import expect
from tests.simulation.people import short_name
from tests.simulation.review import pauses
from tests.simulation.review.agent import LAST_WORD
from tests.simulation.review.drafts import drafts_of, letter_in
from tests.simulation.review.reviewers import MEANINGS, REVIEWERS

CLOCK_STEP_SECONDS = 0.002
"""A chat server's clock counts milliseconds."""


def check(world):
    drafts, mails = drafts_of(world), defaultdict(list)
    for arrival in world.arrivals:
        if arrival.post.to and not arrival.step.envelope.get("is_draft"):
            mails[arrival.step.job_id].append(arrival)
    for draft in drafts:
        check_decision = decided_in_chat if world.mode == "chat" else decided_in_folder
        check_decision(world, draft, drafts)
    nothing_leaves_unreviewed(world, drafts, mails)
    each_leaves_once(mails)
    for conversation in world.conversations:
        session = world.session_of(conversation)
        runs = [run for run in world.runs if run.turn.session == session]
        assert runs[-1].turn.message.text == LAST_WORD, f"{session} takes no more turns"
        pauses.check(world, conversation, runs)
        if conversation.account is world.mailbox:
            own = [draft for draft in drafts if draft.session == session]
            no_draft_is_lost(conversation, own, runs)
            the_history_is_what_was_sent(world, conversation, runs, mails)


def decided_in_chat(world, draft, drafts):
    """By the first reviewer's reply that was read, of those that were written for it."""
    later = [
        each for each in drafts if each.place == draft.place and each.shown_at > draft.shown_at
    ]
    replies = sorted(
        (
            reply
            for reply in world.replies
            if reply.thread == draft.place
            and short_name(reply.sender) in REVIEWERS
            and reply.sent_at > draft.shown_at - CLOCK_STEP_SECONDS
        ),
        key=lambda reply: world.record_of(world.desk, reply),
    )
    assert not later or draft.chosen not in (None, "send", "discard"), f"{draft} got a successor"
    if draft.closing == "withdrawn":
        return
    for reply in replies:
        said = reply.sender, MEANINGS.get(reply.text, reply.text)
        if said == (draft.chosen_by, draft.chosen):
            return
        is_early = reply.sent_at < draft.asked_at + CLOCK_STEP_SECONDS
        assert is_early, f"{reply} did not decide {draft}"
    assert not draft.closing, f"no reviewer who had seen {draft} chose {draft.chosen!r}"


def decided_in_folder(world, draft, drafts):
    is_gone = world.mailbox._server.drafts[draft.place].deleted
    assert is_gone == bool(draft.closing), f"{draft} is {draft.closing}, unlike its folder says"
    # Not the reverse: one that is missed in its folder before it is found as sent is "discarded".
    assert draft.chosen != "send" or draft.place in world.by_hand, f"nobody sent {draft}"


def nothing_leaves_unreviewed(world, drafts, mails):
    approved = {d.job: d for d in drafts if d.chosen == "send" and world.mode == "chat"}
    for job, (first, *_) in mails.items():
        if job in world.sends:
            assert "answer" not in first.post.text, f"an answer left with a send: {first.post}"
            continue
        assert job in approved, f"a mail left unreviewed: {first.post}"
        assert first.at > approved[job].closed_at, f"a mail left before its review: {first.post}"
        expect(letter_in(first.post), approved[job].letter, "what left is not what was shown")
    for job, draft in approved.items():
        assert job in mails, f"{draft} was approved and never left"
    left = " ".join(first.post.text for first, *_ in mails.values())
    assert all(send.text in left for send in world.sends.values()), "a send never left"


def each_leaves_once(mails):
    for copies in mails.values():
        for earlier, later in pairwise(copies):
            expect(later.post.envelope, earlier.post.envelope, "the copies of a mail differ")
            expect(letter_in(later.post), letter_in(earlier.post), "the copies of a mail differ")
            assert earlier.is_response_lost or earlier.machine.was_disturbed(), (
                f"{later.post} was mailed twice without need"
            )


def no_draft_is_lost(conversation, drafts, runs):
    if conversation.has("!stop", "!reset"):
        return
    for draft in drafts:
        assert draft.closing in (None, "decided"), f"{draft} was {draft.closing} without cause"
        if draft.chosen not in (None, "send", "discard"):
            turns = {run.turn.id for run in runs if run.turn.message.text == draft.chosen}
            assert len(turns) == 1, f"the correction of {draft} had {len(turns)} turns"


def the_history_is_what_was_sent(world, conversation, runs, mails):
    sent = [(first.post.text, first.at) for first, *_ in mails.values()]
    sent += [(mail.text, mail.sent_at) for mail in world.by_hand.values()]
    for run in runs:
        left = _answers(text for text, at in sent if at <= run.began_at)
        remembered = _answers(entry.text for entry in run.turn.history)
        assert set(remembered) <= set(left), f"a history has what was not sent: {remembered}"
        assert "correction" not in repr(run.turn.history), "a history has a reviewer's words"
    if not conversation.has("!reset", *["!stop"] * bool(world.by_hand)):
        own = {word for run in runs for word in run.words}
        texts = [first.post.text for first, *_ in mails.values() if _is_in(own, first.post)]
        folder = world.mailbox._server.drafts
        texts += [mail.text for id_, mail in world.by_hand.items() if _is_in(own, folder[id_])]
        expect(remembered, _answers(texts), "the history is not what was sent")


def _is_in(words, mail):
    return mail.text.split()[0] in words


def _answers(texts):
    """Not the names of files, which have a dot."""
    return sorted(re.findall(r"\b(?:answer|changed)\d+\b(?!\.)", "\n".join(texts)))
