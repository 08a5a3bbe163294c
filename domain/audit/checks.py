"""The checks that a recorded message met. They come in a fixed order, so its reason tells which."""

from attrs import frozen

from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.verdict import Reason


@frozen
class Check:
    """A question about a message, its answer, and the setting that it consults."""

    question: str
    answer: bool
    setting: str | None = None


# Each with the answer that decides.
_SENDER = {
    Reason.OWN_MESSAGE: Check("Is it the bot's own?", True),
    Reason.AUTOMATIC: Check("Is it a notice, or written by a machine?", True),
}
_ALLOWED = {Reason.SENDER_NOT_ALLOWED: Check("Is the sender allowed?", False, "allow")}
_CHAT = {
    **_SENDER,
    Reason.BOT_NOT_ALLOWED: Check("Is it from a bot that is not allowed?", True, "allow_bots"),
    **_ALLOWED,
    Reason.CHANNEL_NOT_ALLOWED: Check("Is the channel served?", False, "allow_channels"),
    Reason.BOT_WITHOUT_MENTION: Check("Is it from a bot, without a mention?", True),
    Reason.EMPTY: Check("Is it empty?", True),
    Reason.DIRECT: Check("Is it in a direct chat?", True),
    Reason.MENTION: Check("Does it mention the bot?", True),
    Reason.REPLY: Check("Does it reply to the bot?", True),
    Reason.FOLLOWED_THREAD: Check(
        "Is it for the bot in a thread that it follows?", True, "follow_threads"
    ),
    Reason.AMBIENT: Check("Does the bot listen in this channel?", True, "ambient_channels"),
    Reason.FREE_RESPONSE: Check(
        "Is everything answered in this channel?", True, "free_response_channels"
    ),
    Reason.MENTIONS_OTHERS: Check("Is it an aside to others in a followed thread?", True),
    Reason.NOT_ADDRESSED: Check("Does it need a mention, then?", True, "require_mention"),
}
_MAIL = {
    **_SENDER,
    Reason.LIST_MAIL: Check(
        "Is it bulk mail, or from a list that is not allowed?", True, "allow_lists"
    ),
    Reason.UNCLEAR_SENDER: Check("Does From name exactly one sender?", False),
    **_ALLOWED,
    Reason.NOT_AUTHENTICATED: Check(
        "Is From believed: a trusted server vouches for it, or none has to?",
        False,
        "trusted_authserv_ids",
    ),
    Reason.DIRECT: Check("Is it mail for the bot, then?", True),
}
_BY_THEMSELVES = {
    Reason.EDIT_ADDS_MENTION: Check("Does an edit add the mention to an unanswered message?", True),
    Reason.EDIT: Check("Is it an edit? An edit runs nothing again.", True),
    Reason.DELETION: Check("Is it a deletion?", True),
    Reason.ROOM_CHANGE: Check("Is it a change to the room?", True),
    Reason.BOT_TURN_CAP: Check(
        "Have other bots had their turns in a row here?", True, "max_bot_turns"
    ),
    Reason.INVITE_ACCEPTED: Check("Is the inviter allowed?", True, "allow"),
    Reason.INVITE_DECLINED: Check("Is the inviter allowed?", False, "allow"),
    Reason.ENCRYPTED: Check("Could it be decrypted?", False, "encryption"),
    Reason.BOUNCE: Check("Is it a bounce?", True),
    Reason.TOO_LARGE: Check(
        "Is it within the limits on size and nesting?", False, "max_mail_bytes"
    ),
    Reason.POLICY_ERROR: Check("Did your own policy function work? The log has its error.", False),
    Reason.UNREADABLE: Check("Could the rules read it? The log has the error.", False),
    Reason.FORGOTTEN: Check("Was its record erased by `threadwise forget`?", True),
}


def checks_met(reason: str, facts: Json) -> list[Check]:
    """The last check is the one that decided."""
    by_itself = [check for each, check in _BY_THEMSELVES.items() if each == reason]
    if by_itself:
        return by_itself
    checks = _MAIL if facts.get("kind") == "mail" else _CHAT
    if facts.get("decided_by") == "admission" or reason not in checks:
        return [Check(f"Did your own function give the reason {reason!r}?", True, "admission")]
    met = []
    for each, check in checks.items():
        if each == reason:
            met.append(Check(check.question, check.answer, facts.get("decided_by", check.setting)))
            break
        met.append(Check(check.question, not check.answer, check.setting))
    return met
