"""The questions for a mail account."""

import re
from functools import partial
from urllib.parse import quote

from threadwise.adapters.email.providers import PROVIDERS, Provider, provider_of
from threadwise.adapters.email.settings import EmailSettings, Server
from threadwise.adapters.questions import ask_ca_file, with_scheme
from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.authentication import server_id
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.stamps import is_at_home, usual_stamp
from threadwise.domain.inputs.draft import Table
from threadwise.ports.interview import Interview, as_setting, ask_allow, one_of, words
from threadwise.ports.transport import TransportError

FLAGS = {
    "--address ADDRESS": "the bot's address",
    "--provider NAME": f"{', '.join(PROVIDERS)}; found from their own addresses",
    "--imap-url URL": "for another provider: a host, host:port or URL",
    "--smtp-url URL": "the same for sending",
    "--username NAME": "the login, if it is not the address",
    "--trust IDS...": "trusted_authserv_ids, topmost or off; found from the provider or inbox",
    "--tenant ID": "Microsoft 365: the directory",
    "--client-id ID": "Microsoft 365: the application",
}
OTHER = "other"
_STARTTLS_PORTS = (":143", ":587", ":25")
_UNSEEN = "A guess, since the inbox could not be read. `threadwise check` names the real id."
_TRUST = (
    "Your mail server's id, the first word of a received mail's topmost Authentication-Results "
    '("topmost" if it writes none, "off" to believe any From)'
)


def ask(interview: Interview, table: Table) -> None:
    """threadwise init email --address bot@gmail.com --allow ann@example.org

    The secret is in MAIL_PASSWORD, or for Microsoft 365 in MAIL_CLIENT_SECRET.
    """
    table.next_step = "Then write to the bot from an address that it allows."
    address = interview.ask("--address", "The bot's address", as_setting(EmailSettings, "address"))
    table.set("address", address)
    provider = PROVIDERS.get(_ask_provider(interview, address))
    for kind in ("imap", "smtp"):
        table.set(f"{kind}_url", _ask_server(interview, kind, provider))
    judge = as_setting(EmailSettings, "username")
    table.set("username", interview.rarely_ask("--username", "Login, if not the address", judge))
    if provider and interview.has_terminal:
        interview.say(provider.login_hint)
    if provider and provider.token_url:
        _ask_application(interview, table, provider.token_url)
    else:
        judge = as_setting(EmailSettings, "password")
        table.set_secret("password", interview.secret("MAIL_PASSWORD", "Password", judge))
    for key, value in provider.settings.items() if provider else ():
        table.set(key, value)
    table.set("ca_file", ask_ca_file(interview))
    allow = ask_allow(interview, EmailSettings, "ann@example.org or @example.org")
    table.set("allow", allow, 'Who may use the bot: "ann@example.org", "@example.org".')
    _ask_trust(interview, table, provider)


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
    return as_url(ask(f"--{kind}-url", question, as_setting(EmailSettings, key, as_url)))


def _ask_application(interview: Interview, table: Table, token_url: str) -> None:
    tenant = interview.ask("--tenant", "Directory (tenant) id")
    table.set("oauth_token_url", token_url.format(tenant=quote(tenant, safe="")))
    table.set("oauth_client_id", interview.ask("--client-id", "Application (client) id"))
    secret = interview.secret("MAIL_CLIENT_SECRET", "Client secret")
    table.set_secret("oauth_client_secret", secret)


def _ask_trust(interview: Interview, table: Table, provider: Provider | None) -> None:
    if provider and provider.trust:
        answer = interview.rarely_ask("--trust", _TRUST, _trust_faults, " ".join(provider.trust))
    elif interview.connects and "--trust" not in interview.given:
        from threadwise.adapters.email.checks import recent_mail

        account = interview.read(table, EmailSettings, sender_authentication="off")
        try:
            mails = interview.attempt(partial(recent_mail, account))
        except (TransportError, TimeoutError):
            # The try that follows says why. The guess is for a user who writes the file anyway.
            table.set("trusted_authserv_ids", [Server.at(account.imap_url).host], _UNSEEN)
            return
        suggestion = _suggestion(interview, account, mails)
        answer = interview.ask("--trust", _TRUST, _trust_faults, suggestion)
    else:
        answer = interview.ask("--trust", _TRUST, _trust_faults)
    comment = "From can be forged, so it counts only if your own mail server vouches for it."
    if answer == "off":
        table.set("sender_authentication", "off", "Any From is believed, forged or not.")
    elif answer == "topmost":
        table.set("trust_topmost_authentication_results", True, comment)
    else:
        table.set("trusted_authserv_ids", list(map(server_id, words(answer))), comment)


def _trust_faults(answer: str) -> list[str]:
    ids = list(map(server_id, words(answer)))
    is_valid = ids and all(re.fullmatch(r"(\*\.[\w-]+\.)?[\w.-]+", each) for each in ids)
    return [] if is_valid else ['must be ids such as mx.example.org, or "topmost" or "off"']


def _suggestion(interview: Interview, account: EmailSettings, mails: list[Mail]) -> str | None:
    """Only an id of the account's own domains is taken unasked: any other may be a sender's."""
    stamp = usual_stamp(mails)
    if not mails:
        interview.say(
            "The inbox has no mail to learn the server's id from. A mail from outside would do."
        )
        return None
    if stamp is None:
        interview.say(
            f"No server's Authentication-Results is on most of the last {len(mails)} mails."
        )
        return None
    by = " and ".join(stamp.ids) or "a server that writes no id"
    interview.say(f"{stamp.mails} of the last {len(mails)} mails were stamped by {by}.")
    host = Server.at(account.imap_url).host
    parent = host.partition(".")[2] if host.count(".") > 1 else host
    if is_at_home(stamp, [domain_of(account.address), parent]):
        return " ".join(stamp.ids)
    interview.say(
        "Trust that only if it is your mail server: a sender can write such a header too."
    )
    return None
