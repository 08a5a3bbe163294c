"""What people say to the bot's posts with no mention: answers to questions, and reactions."""

from attrs import asdict, evolve

from threadwise.domain.chat import admission, sessions
from threadwise.domain.chat.context import context_line, quoted_context, quoted_files
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.results import as_message, routed_as
from threadwise.domain.chat.sessions import ChatAddress
from threadwise.domain.conversation import commands, drafts
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import hooks
from threadwise.domain.routing.effects import Choose, Observe, Routed, Say, command_in
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.questions import (
    ANY_THREAD,
    Ruling,
    StoredQuestion,
    asked_in,
    judge_answer,
)
from threadwise.domain.routing.verdict import Reason, Verdict, answer, ignore, observe


def route_reaction(message: ChatMessage, policy: ChatPolicy, memory: Memory, now: float) -> Routed:
    if refusal := admission.refuse_sender(message, policy):
        return routed_as(message, ignore(refusal))
    post = message.parent
    if not (post and post.author == "self" and is_heard(message, policy)):
        return routed_as(message, ignore(Reason.REACTION))
    message = evolve(message, thread=post.thread)
    if answered := route_answer(message, policy, memory, now):
        return answered
    reply = evolve(message, id=post.id)
    session = hooks.key_of(reply, policy, sessions.session_key)
    observed = Observe(scope=session, line=context_line("reaction", message))
    return routed_as(message, observe(Reason.REACTION), observed, session=session)


def is_person(message: ChatMessage, policy: ChatPolicy) -> bool:
    """One whom the settings allow, here."""
    refusal = admission.refuse_sender(message, policy) or admission.refuse_channel(message, policy)
    return not (refusal or admission.is_bot(message, policy))


def is_heard(message: ChatMessage, policy: ChatPolicy) -> bool:
    """For what needs no mention. A policy of the user's own is asked as if it had one."""
    if not is_person(message, policy):
        return False
    addressed = evolve(message, mentions_bot=True)
    return (
        not policy.admission
        or hooks.decide(addressed, policy, admission.admit).verdict is Verdict.ANSWER
    )


def route_answer(
    message: ChatMessage, policy: ChatPolicy, memory: Memory, now: float
) -> Routed | None:
    """None unless it answers a question, or is in a review's thread: that is no conversation."""
    if not is_person(message, policy):
        return None
    parent, thread = message.parent, message.thread or ""
    post = parent.id if parent else thread
    asked = asked_in(memory, message.channel, ANY_THREAD if message.is_direct else thread, post)
    reachable = _within_reach([*asked.values()], message, post)
    ruling = None
    if reachable and not command_in(message.text):
        ruling = judge_answer(
            reachable,
            policy,
            sender=message.sender,
            at=message.sent_at or now,
            text=message.text,
            emoji=message.reaction or "",
            replies_to=[name for name in (post, parent.step_key if parent else None) if name],
            mentions=message.mention_names,
            handle=message.sender_handle,
        )
    if ruling and is_heard(message, policy):
        return _decide(message, asked[ruling.question.id], ruling, policy, now)
    reviews = [each for each in asked.values() if each.is_review and _is_at(each, thread, post)]
    return _beside_review(message, reviews) if reviews else None


def _beside_review(message: ChatMessage, reviews: list[StoredQuestion]) -> Routed:
    if message.reaction or message.mentions_others:
        return routed_as(message, ignore(Reason.NO_DRAFT))
    text = drafts.NONE_WAITS if all(each.is_closed for each in reviews) else drafts.NOT_TAKEN
    text = drafts.NO_COMMANDS if command_in(message.text) else text
    told = Say(session=reviews[0].session, address=_beside(message), text=text)
    return routed_as(message, ignore(Reason.NO_DRAFT), told)


def _is_at(question: StoredQuestion, thread: str, post: str) -> bool:
    is_under_root = question.is_review and question.thread == post
    return question.thread == thread or post in question.posts or is_under_root


def _beside(message: ChatMessage) -> Json:
    # A reaction cannot be replied to, so the post that it is on stands in for it.
    anchor = message.parent.id if message.reaction and message.parent else message.id
    return asdict(ChatAddress(channel=message.channel, thread=message.thread, anchor=anchor))


def _within_reach(
    asked: list[StoredQuestion], message: ChatMessage, post: str
) -> list[StoredQuestion]:
    """Those that it can be meant for."""
    parent, thread = message.parent, message.thread or ""
    if parent and parent.author != "self" and not (thread or message.is_direct):
        return []  # talk between people in a channel
    if message.mentions_others and not message.mentions_bot:
        asked = [each for each in asked if each.options]
    # A thread goes on under a closed question, so only a real reply is meant for one.
    asked = [each for each in asked if parent or not each.is_closed]
    here = [each for each in asked if _is_at(each, thread, post)]
    # Elsewhere in a direct chat.
    return here or [each for each in asked if each.options and not each.is_review]


def _decide(
    message: ChatMessage, question: StoredQuestion, ruling: Ruling, policy: ChatPolicy, now: float
) -> Routed:
    address = _beside(message)
    if not ruling.may_decide:
        told = Say(session=question.session, address=address, text=commands.MAY_NOT_DECIDE)
        routed = routed_as(message, ignore(Reason.MAY_NOT_DECIDE), told, session=question.session)
        return routed.noting(question=question.id)
    # The agent knows its own question.
    pointing = (
        evolve(message, parent=None)
        if message.parent and message.parent.author == "self"
        else message
    )
    choose = Choose(
        question_id=question.id,
        option=ruling.option,
        message=as_message(message),
        at=message.sent_at or now,
        address=address,
        remote_files=message.files,
        is_review=question.is_review,
        context=quoted_context(pointing, policy),
        quoted_files=quoted_files(pointing, policy),
    )
    routed = routed_as(message, answer(Reason.CHOICE), choose, session=question.session)
    return routed.noting(question=question.id)
