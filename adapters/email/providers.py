"""Hosted mail, by the providers' published settings and the headers that they are known to write."""

from collections.abc import Mapping

from attrs import field, frozen

from threadwise.domain.email.addresses import domain_of


@frozen(kw_only=True)
class Provider:
    domains: tuple[str, ...]
    imap_url: str
    smtp_url: str
    login_hint: str
    trust: tuple[str, ...] = ()
    """As `--trust` takes it. Without it, the inbox has to tell."""
    token_url: str = ""
    settings: Mapping[str, str] = field(factory=dict)


PROVIDERS = {
    "gmail": Provider(
        domains=("gmail.com", "googlemail.com"),
        imap_url="imaps://imap.gmail.com",
        smtp_url="smtps://smtp.gmail.com",
        login_hint="Gmail takes an app password, which needs 2-Step Verification.",
        trust=("mx.google.com",),
        settings={"session_keying": "gmail_thread_id"},
    ),
    "microsoft365": Provider(
        domains=("onmicrosoft.com",),
        imap_url="imaps://outlook.office365.com",
        smtp_url="smtp://smtp.office365.com:587",
        login_hint="Microsoft 365 takes an application with IMAP.AccessAsApp and SMTP.SendAsApp.",
        trust=("topmost",),
        token_url="https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        settings={"oauth_scope": "https://outlook.office365.com/.default"},
    ),
    "fastmail": Provider(
        domains=("fastmail.com", "fastmail.fm"),
        imap_url="imaps://imap.fastmail.com",
        smtp_url="smtps://smtp.fastmail.com",
        login_hint="Fastmail takes an app password with access to IMAP and SMTP.",
        trust=("*.messagingengine.com",),
    ),
    "icloud": Provider(
        domains=("icloud.com", "me.com", "mac.com"),
        imap_url="imaps://imap.mail.me.com",
        smtp_url="smtp://smtp.mail.me.com:587",
        login_hint="iCloud takes an app-specific password.",
        trust=("dmarc.icloud.com",),
    ),
    "yahoo": Provider(
        domains=("yahoo.com", "ymail.com", "rocketmail.com"),
        imap_url="imaps://imap.mail.yahoo.com",
        smtp_url="smtps://smtp.mail.yahoo.com",
        login_hint="Yahoo takes an app password.",
        trust=("*.yahoo.com",),
    ),
    "aol": Provider(
        domains=("aol.com",),
        imap_url="imaps://imap.aol.com",
        smtp_url="smtps://smtp.aol.com",
        login_hint="AOL takes an app password.",
        trust=("*.yahoo.com",),
    ),
    "zoho": Provider(
        domains=("zoho.com", "zohomail.com"),
        imap_url="imaps://imap.zoho.com",
        smtp_url="smtps://smtp.zoho.com",
        login_hint="Turn on IMAP access in Zoho Mail's settings.",
    ),
    "gmx": Provider(
        domains=("gmx.net", "gmx.de", "gmx.at", "gmx.ch"),
        imap_url="imaps://imap.gmx.net",
        smtp_url="smtps://mail.gmx.net",
        login_hint="Turn on IMAP access in GMX's settings.",
    ),
}


def provider_of(address: str) -> str | None:
    domain = f".{domain_of(address)}"
    for name, provider in PROVIDERS.items():
        if domain.endswith(tuple(f".{known}" for known in provider.domains)):
            return name
    return None
