"""Settings that would let in people whom no stamp vouches for, judged by their mail's headers."""

from collections.abc import Sequence
from typing import Literal

from attrs import evolve

from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.admission import admit, needs_verifying
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.routing.verdict import Reason

_IF_LOGINS: dict[Literal["named", "exchange", "any"], str] = {
    "named": "",
    "exchange": ", if this mailbox is on Exchange or Microsoft 365",
    "any": ", if all who can log in to your server may write as any colleague",
}


def unvouched(mails: Sequence[Mail], policy: EmailPolicy) -> list[Mail]:
    """Mail of allowed senders and staff that lacks only a proof, and has no signature to be tried."""
    with_staff = evolve(policy, allow=(*policy.allow, *policy.staff))
    return [
        mail
        for mail in mails
        if admit(mail, with_staff).reason == Reason.NOT_AUTHENTICATED
        and not needs_verifying(mail, policy)
    ]


def proposals(mails: Sequence[Mail], policy: EmailPolicy) -> list[str]:
    """For unvouched mail, each with its condition. None of them lets an outsider forge."""
    found = []
    for mode, condition in _IF_LOGINS.items():
        trusting = evolve(policy, trust_logins=mode)
        if len(unvouched(mails, trusting)) < len(mails):
            found.append(f'set trust_logins = "{mode}"{condition}')
            break
    signers = (mail.group or mail.sender for mail in mails if mail.dkim_signatures)
    if signed := sorted({f"@{domain_of(signer)}" for signer in signers}):
        entries = ", ".join(f'"{entry}"' for entry in (*policy.verify_dkim, *signed))
        found.append(f"set verify_dkim = [{entries}]")
    return found
