"""Whether to answer a mail: first whether a person wrote it, then who."""

from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing.verdict import Decision, Reason, answer, ignore


def admit(mail: Mail, policy: EmailPolicy) -> Decision:
    """The verdict on a mail, with its reason."""
    if policy.is_own(mail.sender):
        return ignore(Reason.OWN_MESSAGE)
    if mail.automatic:
        return ignore(Reason.BOUNCE if mail.automatic == "bounce" else Reason.AUTOMATIC)
    if mail.is_bulk and mail.list_id not in {e.strip("<>").lower() for e in policy.allow_lists}:
        return ignore(Reason.LIST_MAIL)
    if len(mail.authors) != 1:
        return ignore(Reason.UNCLEAR_SENDER)
    if not policy.allows(mail.sender):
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
