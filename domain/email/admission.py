"""Whether to answer a mail: first whether a person wrote it, then who."""

from attrs import evolve

from threadwise.domain.email.addresses import Mailbox, domain_of
from threadwise.domain.email.authentication import Result, is_authentic, vouch_for
from threadwise.domain.email.groups import is_address_of
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.addresses import comparable
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, answer, ignore, observe


def admit(mail: Mail, policy: EmailPolicy) -> Decision:
    """The verdict on a mail, with its reason."""
    return _admit(mail, policy, is_allowed=policy.allows(mail.sender))


def is_from_staff(mail: Mail, policy: EmailPolicy) -> bool:
    """It passes every check but `allow`."""
    return (
        policy.is_staff(mail.sender)
        and not mail.is_anonymous
        and _admit(mail, policy, is_allowed=True).verdict is Verdict.ANSWER
    )


def _admit(mail: Mail, policy: EmailPolicy, *, is_allowed: bool) -> Decision:
    if policy.is_own(mail.sender):
        return ignore(Reason.OWN_MESSAGE)
    if mail.automatic:
        return ignore(Reason.BOUNCE if mail.automatic == "bounce" else Reason.AUTOMATIC)
    if mail.is_bulk and not _is_of_an_allowed_list(mail, policy):
        return ignore(Reason.LIST_MAIL)
    # A domain in `allow` stands for its people, not for whoever writes to a list there.
    is_anybody = mail.is_anonymous and not {"*", comparable(mail.sender)} & _named(policy.allow)
    if len(mail.authors) != 1 or is_anybody:
        return ignore(Reason.UNCLEAR_SENDER)
    if not is_allowed:
        return ignore(Reason.SENDER_NOT_ALLOWED)
    if policy.sender_authentication == "required" and not _is_believed(mail, policy):
        return ignore(Reason.NOT_AUTHENTICATED)
    return observe(Reason(mail.gesture)) if mail.gesture else answer(Reason.DIRECT)


def _named(entries: tuple[str, ...]) -> set[str]:
    return {comparable(entry.strip("<>")) for entry in entries}


def _is_of_an_allowed_list(mail: Mail, policy: EmailPolicy) -> bool:
    """Anyone can write a List-Id, so only the list's own address may name an author."""
    lists = _named(policy.allow_lists)
    if comparable(mail.list_id or "?") not in lists:
        return False
    group = mail.group
    return not group or comparable(group) in lists or is_address_of(mail.list_id or "", group)


def _is_believed(mail: Mail, policy: EmailPolicy) -> bool:
    """Our server vouches for a list that rewrites From, and the list for the author."""
    if not mail.group:
        return is_authenticated(mail, policy)
    senders = [mail.group]
    if "." in mail.group.rpartition("@")[0] and comparable(mail.group) not in _named(
        policy.allow_lists
    ):
        # dev.example@co.uk spells dev.example.co.uk too, and any domain under co.uk can sign for it.
        senders.append(f"list@{mail.list_id}")
    return all(
        is_authenticated(evolve(mail, authors=(Mailbox(sender),)), policy) for sender in senders
    ) and all(
        is_authentic(mail.sender, [verdict], (), trust_topmost=True)
        for verdict in ([] if mail.is_anonymous else mail.group_results)
    )


def is_authenticated(mail: Mail, policy: EmailPolicy) -> bool:
    return _is_stamped(mail, policy) or has_logged_in(mail, policy) or _is_signed(mail, policy)


def needs_verifying(mail: Mail, policy: EmailPolicy) -> bool:
    """Whether a signature could help. No other mail causes a DNS query, or waits for one."""
    return (
        policy.sender_authentication == "required"
        and bool(mail.dkim_signatures)
        and policy.verifies_dkim_of(mail.group or mail.sender)
        and (policy.allows(mail.sender) or policy.is_staff(mail.sender))
        and not (policy.is_own(mail.sender) or _is_believed(mail, policy))
    )


def _is_stamped(mail: Mail, policy: EmailPolicy) -> bool:
    stamps = mail.authentication_results
    if mail.login and policy.trust_logins in ("named", "any"):
        # Servers neither stamp nor clean their users' mail, so a stamp further down is the user's.
        stamps = stamps[: mail.own_stamps]
    return is_authentic(
        mail.sender,
        stamps,
        policy.trusted_authserv_ids,
        trust_topmost=policy.trust_topmost_authentication_results,
        own_stamps=mail.own_stamps,
    )


def has_logged_in(mail: Mail, policy: EmailPolicy) -> bool:
    """A login that does not name the whole address speaks only for the bot's own domains."""
    match policy.trust_logins, mail.login:
        case "named" | "any", "address":
            return True
        case ("named" | "any", "local_part") | ("any", "other") | ("exchange", "exchange"):
            return domain_of(mail.sender) in map(domain_of, (policy.address, *policy.aliases))
    return False


def _is_signed(mail: Mail, policy: EmailPolicy) -> bool:
    if not (mail.verified_signer and policy.verifies_dkim_of(mail.sender)):
        return False
    return vouch_for(domain_of(mail.sender), [Result("dkim", "pass", mail.verified_signer)])
