"""A mail that answers a question. Its greeting, its sign-off and what it quotes do not count."""

import re

from attrs import evolve

from threadwise.domain.conversation import commands
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing.effects import Ask, Choose, Routed, Say, command_in
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.questions import asked_in, judge_answer
from threadwise.domain.routing.verdict import Reason, answer, ignore

_GREETING = re.compile(r"(?:hi|hello|hey|dear|hallo|bonjour|hola)\b(?: [\w.-]{1,30})?[,!]?", re.I)
_SIGN_OFF = re.compile(
    r"(?:(?:many )?thanks|thank you|cheers|best|(?:best |kind )?regards"
    r"|danke|(?:viele )?grüße|merci|cordialement|gracias|saludos)[,.!]?",
    re.I,
)


def route_answer(
    mail: Mail, routed: Routed, ask: Ask, policy: EmailPolicy, memory: Memory, now: float
) -> Routed | None:
    """None unless it answers a question. `routed` and `ask` are those of an ordinary mail."""
    replies_to, at = mail.references[-1:], mail.arrived_at or now
    asked = asked_in(memory, "", mail.thread or "", "".join(replies_to))
    if not asked or (policy.commands and command_in(mail.text)):
        return None
    questions, lines = [*asked.values()], _unquoted(mail.text)
    if all(question.options or question.is_closed for question in questions):
        lines = bare_text(mail).splitlines()
    ruling = judge_answer(
        questions, policy, sender=mail.sender, at=at, text="\n".join(lines), replies_to=replies_to
    )
    if not ruling:
        return None
    question = asked[ruling.question.id]
    routed = routed.noting(question=question.id)
    if not ruling.may_decide:
        told = Say(session=ask.session, address=ask.address, text=commands.MAY_NOT_DECIDE)
        return evolve(routed, decision=ignore(Reason.MAY_NOT_DECIDE), effects=(told,))
    choose = Choose(
        question_id=question.id,
        option=ruling.option,
        message=ask.request.message,
        context=ask.request.context,
        at=at,
        # Someone else's mail must not take the session's answers to other recipients.
        address=ask.address if ask.session == question.session else None,
    )
    return evolve(
        routed, decision=answer(Reason.CHOICE), session=question.session, effects=(choose,)
    )


def bare_text(mail: Mail) -> str:
    name = f"{mail.authors[0].name} {mail.sender.partition('@')[0]}"
    return "\n".join(_without_courtesies(_unquoted(mail.text), name))


def _unquoted(text: str) -> list[str]:
    """A mail's new text keeps a quote that is answered below, with the line that introduces it."""
    lines = text.strip().splitlines()
    if quoted := [number for number, line in enumerate(lines) if line.startswith(">")]:
        above = "\n".join(lines[: quoted[0]]).rstrip().splitlines()
        lines = (above[:-1] if above and above[-1].endswith(":") else above) + lines[quoted[0] :]
    return [line for line in lines if not line.startswith(">")]


def _without_courtesies(lines: list[str], name: str) -> list[str]:
    """Only known ones: any other word may be a condition."""
    lines, names = [line.strip() for line in lines if line.strip()], set(_words(name))
    if len(lines) > 1 and _GREETING.fullmatch(lines[0]):
        del lines[0]
    if len(lines) > 1 and _words(lines[-1]) and names.issuperset(_words(lines[-1])):
        del lines[-1]
    if len(lines) > 1 and _SIGN_OFF.fullmatch(lines[-1]):
        del lines[-1]
    return lines


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
