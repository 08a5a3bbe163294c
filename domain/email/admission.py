"""Whether to answer a mail: first whether a person wrote it, then who."""

from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, answer, ignore


def admit(mail: Mail, policy: EmailPolicy) -> Decision:
    """The verdict on a mail, with its reason."""
    return _admit(mail, policy, is_allowed=policy.allows(mail.sender))


def is_from_staff(mail: Mail, policy: EmailPolicy) -> bool:
    """It passes every check but `allow`."""
    return (
        policy.is_staff(mail.sender)
        and _admit(mail, policy, is_allowed=True).verdict is Verdict.ANSWER
    )


def _admit(mail: Mail, policy: EmailPolicy, *, is_allowed: bool) -> Decision:
    if policy.is_own(mail.sender):
        return ignore(Reason.OWN_MESSAGE)
    if mail.automatic:
        return ignore(Reason.BOUNCE if mail.automatic == "bounce" else Reason.AUTOMATIC)
    if mail.is_bulk and mail.list_id not in {e.strip("<>").lower() for e in policy.allow_lists}:
        return ignore(Reason.LIST_MAIL)
    if len(mail.authors) != 1:
        return ignore(Reason.UNCLEAR_SENDER)
    if not is_allowed:
        return ignore(Reason.SENDER_NOT_ALLOWED)
    if policy.sender_authentication == "required" and not is_authenticated(mail, policy):
        return ignore(Reason.NOT_AUTHENTICATED)
    return answer(Reason.DIRECT)


def is_authenticated(mail: Mail, policy: EmailPolicy) -> bool:
    return is_authentic(
        mail.sender,
        mail.authentication_results,
        policy.trusted_authserv_ids,
        trust_topmost=policy.trust_topmost_authentication_results,
    )
