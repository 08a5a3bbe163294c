"""Whether to answer a chat message: who wrote it, where, and to whom, checked in that order."""

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.routing.verdict import Decision, Reason, answer, ignore, observe


def admit(message: ChatMessage, policy: ChatPolicy) -> Decision:
    """The verdict on a chat message, with its reason."""
    if refusal := refuse_sender(message, policy) or refuse_channel(message, policy):
        is_read = is_allowed_notice(message, policy) and not refuse_channel(message, policy)
        return _unanswered(message, policy, refusal) if is_read else ignore(refusal)
    if is_bot(message, policy) and not message.mentions_bot:
        return _unanswered(message, policy, Reason.BOT_WITHOUT_MENTION)
    if not (message.text.strip() or message.files or message.mentions_bot):
        return ignore(Reason.EMPTY)
    return _by_address(message, policy)


def is_bot(message: ChatMessage, policy: ChatPolicy) -> bool:
    """Not every bot marks its messages, so being named in `allow_bots` makes a sender one."""
    return message.author == "bot" or message.sender in policy.allow_bots


def is_allowed_notice(message: ChatMessage, policy: ChatPolicy) -> bool:
    return message.author == "automatic" and policy.allows_bot(message.sender)


def refuse_sender(message: ChatMessage, policy: ChatPolicy) -> Reason | None:
    if message.author == "self":
        return Reason.OWN_MESSAGE
    if message.author == "automatic":
        return Reason.AUTOMATIC
    if is_bot(message, policy):
        return None if policy.allows_bot(message.sender) else Reason.BOT_NOT_ALLOWED
    return None if policy.allows(message.sender) else Reason.SENDER_NOT_ALLOWED


def refuse_channel(message: ChatMessage, policy: ChatPolicy) -> Reason | None:
    restricted = policy.allow_channels and not message.is_direct
    if restricted and message.channel not in policy.allow_channels:
        return Reason.CHANNEL_NOT_ALLOWED
    return None


def _unanswered(message: ChatMessage, policy: ChatPolicy, reason: Reason) -> Decision:
    """An allowed bot is read wherever the gateway listens, though not answered."""
    follows = policy.follow_threads and message.in_followed_thread
    listens = follows or message.channel in policy.ambient_channels
    return (
        observe(reason) if listens and (message.text.strip() or message.files) else ignore(reason)
    )


def _by_address(message: ChatMessage, policy: ChatPolicy) -> Decision:
    if message.is_direct:
        return answer(Reason.DIRECT)
    if message.mentions_bot:
        return answer(Reason.MENTION)
    if message.parent and message.parent.author == "self":
        return answer(Reason.REPLY)
    follows = policy.follow_threads and message.in_followed_thread
    if follows and not message.mentions_others:
        return answer(Reason.FOLLOWED_THREAD)
    if message.channel in policy.ambient_channels:
        return observe(Reason.AMBIENT)
    if message.channel in policy.free_response_channels or not policy.require_mention:
        return answer(Reason.FREE_RESPONSE)
    return observe(Reason.MENTIONS_OTHERS) if follows else ignore(Reason.NOT_ADDRESSED)
