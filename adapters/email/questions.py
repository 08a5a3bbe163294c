"""The questions for a mail account."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.email.account import EmailAccount
from threadwise.adapters.email.checks import recent_mail
from threadwise.adapters.email.providers import (
    MICROSOFT,
    MICROSOFT_TOKEN_URL,
    PROVIDERS,
    Provider,
    provider_of,
)
from threadwise.adapters.email.settings import Server
from threadwise.adapters.questions import ask_allow, ask_ca_file, with_scheme
from threadwise.app.cli.interview import Interview, anything, as_setting, one_of, say, words
from threadwise.app.operations.check import in_time, wait_for
from threadwise.app.operations.check_state import ScratchVault
from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.stamps import is_at_home, usual_stamp
from threadwise.domain.inputs.draft import Table
from threadwise.ports.transport import TransportError

OTHER = "other"
_STARTTLS_PORTS = (":143", ":587", ":25")
_UNSEEN = "A guess, since the inbox could not be read. `threadwise check` names the real id."
_TRUST = (
    "Your mail server's id, the first word of a received mail's topmost Authentication-Results "
    '("topmost" if it writes none, "off" to believe any From)'
)


def ask_email(interview: Interview) -> Table:
    table = Table("email", "Then write to the bot from an address that it allows.")
    address = interview.ask("--address", "The bot's address", as_setting(EmailAccount, "address"))
    table.set("address", address)
    name = _ask_provider(interview, address)
    provider = PROVIDERS.get(name)
    for kind in ("imap", "smtp"):
        table.set(f"{kind}_url", _ask_server(interview, kind, provider))
    judge = as_setting(EmailAccount, "username")
    table.set("username", interview.rarely_ask("--username", "Login, if not the address", judge))
    if provider and interview.has_terminal:
        say(provider.login_hint)
    if name == MICROSOFT:
        _ask_application(interview, table)
    else:
        judge = as_setting(EmailAccount, "password")
        table.set_secret("password", interview.secret("MAIL_PASSWORD", "Password", judge))
    for key, value in provider.settings.items() if provider else ():
        table.set(key, value)
    table.set("ca_file", ask_ca_file(interview))
    allow = ask_allow(interview, EmailAccount, "ann@example.org or @example.org")
    table.set("allow", allow, 'Who may use the bot: "ann@example.org", "@example.org".')
    _ask_trust(interview, table, provider)
    return table


def _ask_provider(interview: Interview, address: str) -> str:
    names = [*PROVIDERS, OTHER]
    known = OTHER if "--imap-url" in interview.given else provider_of(address)
    ask = interview.rarely_ask if known else interview.ask
    question = f"Provider ({', '.join(names)})"
    return ask("--provider", question, one_of(*names), known or OTHER).lower()


def _ask_server(interview: Interview, kind: str, provider: Provider | None) -> str:
    def as_url(answer: str) -> str:
        return with_scheme(answer, kind if answer.endswith(_STARTTLS_PORTS) else f"{kind}s")

    key = f"{kind}_url"
    ask = (
        partial(interview.rarely_ask, default=getattr(provider, key)) if provider else interview.ask
    )
    question = f"{kind.upper()} server (a host, host:port or URL)"
    return as_url(ask(f"--{kind}-url", question, as_setting(EmailAccount, key, as_url)))


def _ask_application(interview: Interview, table: Table) -> None:
    tenant = interview.ask("--tenant", "Directory (tenant) id", anything)
    table.set("oauth_token_url", MICROSOFT_TOKEN_URL.format(tenant=quote(tenant, safe="")))
    table.set("oauth_client_id", interview.ask("--client-id", "Application (client) id", anything))
    secret = interview.secret("MAIL_CLIENT_SECRET", "Client secret", anything)
    table.set_secret("oauth_client_secret", secret)


def _ask_trust(interview: Interview, table: Table, provider: Provider | None) -> None:
    if provider and provider.trust:
        answer = interview.rarely_ask("--trust", _TRUST, _trust_faults, " ".join(provider.trust))
    elif interview.connects and "--trust" not in interview.given:
        account = table.read(EmailAccount, Path(), interview.secrets, sender_authentication="off")
        if (mails := _inbox(account)) is None:
            # The try that follows says why. The guess is for a user who writes the file anyway.
            table.set("trusted_authserv_ids", [Server.at(account.imap_url).host], _UNSEEN)
            return
        answer = interview.ask("--trust", _TRUST, _trust_faults, _suggestion(account, mails))
    else:
        answer = interview.ask("--trust", _TRUST, _trust_faults)
    comment = "From can be forged, so it counts only if your own mail server vouches for it."
    if answer == "off":
        table.set("sender_authentication", "off", "Any From is believed, forged or not.")
    elif answer == "topmost":
        table.set("trust_topmost_authentication_results", True, comment)
    else:
        table.set("trusted_authserv_ids", words(answer), comment)


def _trust_faults(answer: str) -> list[str]:
    ids = words(answer)
    is_valid = ids and all(re.fullmatch(r"(\*\.[\w-]+\.)?[\w.-]+", each) for each in ids)
    return [] if is_valid else ['must be ids such as mx.example.org, or "topmost" or "off"']


def _inbox(account: EmailAccount) -> list[Mail] | None:
    with suppress(TransportError, TimeoutError):
        return wait_for(in_time(recent_mail(account, ScratchVault(), SystemClock())))
    return None


def _suggestion(account: EmailAccount, mails: list[Mail]) -> str | None:
    """Only an id of the account's own domains is taken unasked: any other may be a sender's."""
    stamp = usual_stamp(mails)
    if not mails:
        say("The inbox has no mail to learn the server's id from. A mail from outside would do.")
        return None
    if stamp is None:
        say(f"No server's Authentication-Results is on most of the last {len(mails)} mails.")
        return None
    by = " and ".join(stamp.ids) or "a server that writes no id"
    say(f"{stamp.mails} of the last {len(mails)} mails were stamped by {by}.")
    host = Server.at(account.imap_url).host
    parent = host.partition(".")[2] if host.count(".") > 1 else host
    if is_at_home(stamp, [domain_of(account.address), parent]):
        return " ".join(stamp.ids)
    say("Trust that only if it is your mail server: a sender can write such a header too.")
    return None
