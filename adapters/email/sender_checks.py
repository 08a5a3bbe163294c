"""Whether the settings can tell who wrote the mail that is in the mailbox."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from threadwise.adapters.email.dkim import DnsFailed, public_key
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email.admission import has_logged_in, needs_verifying
from threadwise.domain.email.authentication import could_match
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import NOT_AN_ID
from threadwise.domain.email.stamps import trusted_depth, usual_stamp
from threadwise.domain.email.ways_in import proposals, unvouched
from threadwise.ports.checks import Finding

_TOPIC = "senders"
_MAX_KEYS = 5


def check_senders(mails: Sequence[Mail], account: EmailSettings) -> Iterator[Finding]:
    """It blocks while it looks DKIM keys up."""
    if account.sender_authentication == "off":
        fix = 'unless the server refuses forged mail, set sender_authentication = "required"'
        yield Finding("warning", _TOPIC, "any From is believed", fix)
        return
    for entry in filterfalse(could_match, account.trusted_authserv_ids):
        yield Finding(
            "warning", _TOPIC, f"{entry!r} {NOT_AN_ID}", "mend it in trusted_authserv_ids"
        )
    if not mails:
        detail = "there is no mail yet to try the trusted ids on"
        yield Finding("warning", _TOPIC, detail, "mail the bot from outside, and check again")
        return
    if logins := sum(has_logged_in(mail, account) for mail in mails):
        yield Finding("ok", _TOPIC, f"{logins} of the last {len(mails)} mails came with a login")
    yield from _keys([mail for mail in mails if needs_verifying(mail, account)], account)
    ignored = unvouched(mails, account)
    ways_in = proposals(ignored, account)
    to_stamp = [
        mail
        for mail in mails
        if trusted_depth(mail, account) is not None
        or not (has_logged_in(mail, account) or needs_verifying(mail, account))
    ]
    if to_stamp:
        yield (stamps := _stamps(to_stamp, account, ways_in, any_ignored=bool(ignored)))
        if stamps.status == "fault":
            return
    if ignored:
        senders = ", ".join(sorted({mail.sender for mail in ignored})[:5])
        detail = f"mail from {senders} is allowed but was not vouched for"
        fix = "; or ".join(ways_in) or "its domain needs SPF or DKIM, or your server must stamp it"
        yield Finding("warning", _TOPIC, detail, f"if it was genuine, {fix}")


def _stamps(
    mails: Sequence[Mail], account: EmailSettings, ways_in: list[str], *, any_ignored: bool
) -> Finding:
    depths, total = [trusted_depth(mail, account) for mail in mails], len(mails)
    if on_top := depths.count(0):
        return Finding("ok", _TOPIC, f"a trusted server stamped {on_top} of the last {total} mails")
    if depths.count(None) * 2 < total:
        detail = "the trusted header is never the topmost, so a sender may have written it"
        return Finding("warning", _TOPIC, detail, _trust_fix(mails))
    # A new inbox may hold only the provider's welcome, which nothing stamps.
    is_certain = any_ignored or usual_stamp(mails)
    detail = f"no trusted server stamped the last {total} mails, so such mail is ignored"
    fixes = [_trust_fix(mails), *ways_in] if usual_stamp(mails) else [*ways_in, _trust_fix(mails)]
    return Finding("fault" if is_certain else "warning", _TOPIC, detail, "; or ".join(fixes))


def _keys(signed: Sequence[Mail], account: EmailSettings) -> Iterator[Finding]:
    """Only headers were fetched, so the signatures themselves are not verified."""
    newest_first = dict.fromkeys(mail.dkim_signatures[0].key_name for mail in reversed(signed))
    for name in list(newest_first)[:_MAX_KEYS]:
        try:
            key = public_key(name, account.dns_server)
        except DnsFailed as error:
            yield Finding(
                "fault", "DKIM", str(error), "such mail waits: mend DNS, or set dns_server"
            )
            return
        if key:
            yield Finding("ok", "DKIM", f"DNS has the key {name}")
        else:
            fix = "publish it, or set dns_server to a resolver that sees it"
            yield Finding("warning", "DKIM", f"DNS has no key {name}, so it proves nothing", fix)


def _trust_fix(mails: Sequence[Mail]) -> str:
    stamp = usual_stamp(mails)
    if stamp is None:
        return "have your server write Authentication-Results on every mail, and trust its id"
    if not stamp.ids:
        return "the server writes no id: set trust_topmost_authentication_results = true"
    ids = ", ".join(f'"{server}"' for server in stamp.ids)
    return f"set trusted_authserv_ids = [{ids}], if that is your server"
