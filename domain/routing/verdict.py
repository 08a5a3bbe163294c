"""What becomes of a message, and why."""

from enum import StrEnum

from attrs import field, frozen


class Verdict(StrEnum):
    """Answer it, remember it in silence, or keep only the fact that it came."""

    ANSWER = "answer"
    OBSERVE = "observe"
    IGNORE = "ignore"


class Reason(StrEnum):
    """The rule that gave a verdict. docs/rules.md explains each."""

    DIRECT = "direct"
    MENTION = "mention"
    REPLY = "reply"
    FOLLOWED_THREAD = "followed_thread"
    FREE_RESPONSE = "free_response"
    EDIT_ADDS_MENTION = "edit_adds_mention"
    GATHERED = "gathered"
    CHOICE = "choice"
    STAFF_COMMAND = "staff_command"

    AMBIENT = "ambient"
    MENTIONS_OTHERS = "mentions_others"
    ROOM_CHANGE = "room_change"
    REACTION = "reaction"
    RECALL = "recall"
    CALENDAR_RESPONSE = "calendar_response"
    PAUSED = "paused"
    TAKEN_OVER = "taken_over"
    ANSWERED_BY_HAND = "answered_by_hand"
    DRAFT_SENT = "draft_sent"

    OWN_MESSAGE = "own_message"
    AUTOMATIC = "automatic"
    BOT_NOT_ALLOWED = "bot_not_allowed"
    BOT_WITHOUT_MENTION = "bot_without_mention"
    BOT_TURN_CAP = "bot_turn_cap"
    REPEATS_BOT = "repeats_bot"
    SENDER_NOT_ALLOWED = "sender_not_allowed"
    CHANNEL_NOT_ALLOWED = "channel_not_allowed"
    NOT_ADDRESSED = "not_addressed"
    MAY_NOT_DECIDE = "may_not_decide"
    NO_DRAFT = "no_draft"
    DRAFT_VANISHED = "draft_vanished"
    EMPTY = "empty"
    EDIT = "edit"
    DELETION = "deletion"
    INVITE_ACCEPTED = "invite_accepted"
    INVITE_DECLINED = "invite_declined"
    ENCRYPTED = "encrypted"
    BOUNCE = "bounce"
    LIST_MAIL = "list_mail"
    UNCLEAR_SENDER = "unclear_sender"
    NOT_AUTHENTICATED = "not_authenticated"
    TOO_LARGE = "too_large"
    POLICY_ERROR = "policy_error"
    UNREADABLE = "unreadable"
    FORGOTTEN = "forgotten"


@frozen
class Decision:
    """A verdict, "answer", "observe" or "ignore", with its reason: one of ours, or your own."""

    verdict: Verdict = field(converter=Verdict)
    reason: str


def answer(reason: str) -> Decision:
    return Decision(Verdict.ANSWER, reason)


def observe(reason: str) -> Decision:
    return Decision(Verdict.OBSERVE, reason)


def ignore(reason: str) -> Decision:
    return Decision(Verdict.IGNORE, reason)
