"""Each draft as people saw it, with how the store says that it was closed."""

import re

from attrs import frozen

from threadwise.domain.conversation.drafts import HOW_TO_REVIEW


@frozen
class Letter:
    to: tuple
    cc: tuple
    subject: str
    text: str
    files: tuple


@frozen(eq=False)
class Draft:
    job: str
    session: str
    closing: str | None
    closed_at: float | None
    chosen: str | None
    chosen_by: str | None
    letter: Letter
    place: str
    """Its thread in the review channel, or its Message-ID in the folder."""
    shown_at: float
    """When all of the letter could be read."""
    asked_at: float

    def __str__(self):
        return f"the draft {self.letter.text!r}"


def letter_in(mail):
    return Letter(mail.to, mail.cc, mail.subject, mail.text, mail.files)


def drafts_of(world):
    drafts = []
    for question, *stored in world.query(
        """SELECT id, draft_id, session, closing, closed_at, chosen, chosen_by FROM questions
           WHERE draft_id IS NOT NULL ORDER BY created_at"""
    ):
        arrivals = [each for each in world.arrivals if each.step.job_id == question]
        assert arrivals, f"the draft of {stored[0]} was never shown"
        seen = _in_chat(arrivals) if world.mode == "chat" else _in_folder(arrivals)
        drafts.append(Draft(*stored, *seen))
    return drafts


def _in_folder(arrivals):
    first = arrivals[0]
    assert all(each.post is first.post for each in arrivals), "a draft was shown twice"
    return letter_in(first.post), first.post.id, first.at, first.at


def _in_chat(arrivals):
    text, *files, question = arrivals
    assert question.step.part.text == HOW_TO_REVIEW, "a draft has no question"
    assert len(files) == sum(bool(each.post.files) for each in files), "a draft was shown twice"
    (thread, *others) = {each.post.thread or each.post.id for each in arrivals}
    assert not others, "a draft is in several threads"
    head, _, body = re.findall(r"```\n(.*?)\n```", text.post.text, re.S)[-1].partition("\n\n")
    headers = dict(line.split(": ", 1) for line in head.splitlines())
    to, cc = (tuple(re.findall(r"[^, ]+", headers.get(name, ""))) for name in ("To", "Cc"))
    attached = tuple(file for each in files for file in each.post.files)
    return Letter(to, cc, headers["Subject"], body, attached), thread, arrivals[-2].at, question.at
