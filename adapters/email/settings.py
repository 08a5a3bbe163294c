"""The `[email]` table."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from attrs import field, frozen

from threadwise.adapters.email.domains import a_labels
from threadwise.adapters.tls import ca_file_faults
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.inputs.settings import Fault, at_least, url_faults

_PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}


@frozen
class Server:
    host: str
    port: int
    implicit_tls: bool

    @classmethod
    def at(cls, url: str) -> "Server":
        parts = urlsplit(url)
        return cls(
            a_labels(parts.hostname or ""),
            parts.port or _PORTS[parts.scheme],
            parts.scheme.endswith("s"),
        )


@frozen(kw_only=True)
class EmailSettings(EmailPolicy):
    imap_url: str
    smtp_url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    oauth_token_url: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = field(default=None, repr=False)
    oauth_refresh_token: str | None = field(default=None, repr=False)
    oauth_scope: str | None = None
    ca_file: Path | None = None
    allow_cleartext: bool = False
    mailbox: str = "INBOX"
    sent_mailbox: str | None = None
    drafts_mailbox: str | None = None
    save_sent: bool | None = None
    recheck_seconds: float = 120
    poll_seconds: float = 10
    timeout_seconds: float = 30
    max_mail_bytes: int = 36 * 2**20
    dns_server: str | None = None

    @property
    def login(self) -> str:
        return self.username or self.address

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from url_faults(values, "imap_url", "imaps", "imap")
        yield from url_faults(values, "smtp_url", "smtps", "smtp")
        yield from url_faults(
            values, "oauth_token_url", "https", *["http"] * bool(values.get("allow_cleartext"))
        )
        yield from _host_faults(values)
        yield from ca_file_faults(values)
        yield from at_least(0.1, values, "recheck_seconds", "poll_seconds", "timeout_seconds")
        yield from at_least(1024, values, "max_mail_bytes")
        yield from _login_faults(values)
        yield from _dns_faults(values)
        if drafts := values.get("drafts_mailbox"):
            for key in ("mailbox", "sent_mailbox"):
                if drafts.lower() == (values.get(key) or "").lower():
                    yield "drafts_mailbox", f"must be another folder than {key}"


def _host_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    for key in ("imap_url", "smtp_url"):
        with suppress(ValueError):  # a malformed URL has its own fault
            try:
                a_labels(urlsplit(values.get(key, "")).hostname or "")
            except UnicodeError:
                yield key, "has a host name that IDNA 2008 does not allow"


def dns_address(dns_server: str) -> tuple[str, int]:
    parts = urlsplit(f"//{dns_server}")
    return str(ip_address(parts.hostname or "")), parts.port or 53


def _dns_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    try:
        if values.get("dns_server") is not None:
            dns_address(values["dns_server"])
    except ValueError:
        yield "dns_server", 'must be an IP address, such as "192.0.2.53" or "[::1]:5353"'


def _login_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    def lacks(key: str) -> bool:
        return key in values and not values[key]

    if lacks("password") and lacks("oauth_token_url"):
        yield "password", "is required, unless oauth_token_url is set"
    if values.get("oauth_token_url"):
        if values.get("password"):
            yield "password", "cannot be used together with oauth_token_url"
        if lacks("oauth_client_id"):
            yield "oauth_client_id", "is required with oauth_token_url"
        if lacks("oauth_refresh_token") and lacks("oauth_client_secret"):
            yield "oauth_refresh_token", "is required, unless oauth_client_secret is set"
    for key in ("username", "password", "mailbox", "sent_mailbox", "drafts_mailbox"):
        if any(character in (values.get(key) or "") for character in "\r\n\0"):
            yield key, "must not hold a line break"
