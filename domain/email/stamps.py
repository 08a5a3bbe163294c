"""Which server stamps a mailbox's mail, judged by the Authentication-Results of what is in it.

A sender can write any header, but cannot get above the receiving server's. Where that server writes
none, the topmost is the sender's after all, so an id must also be on most of the mail.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import frozen

from threadwise.domain.email.authentication import is_trusted, parse_results
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy

_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,252}")


@frozen
class Stamp:
    ids: tuple[str, ...]
    """Those of one server, or of several that differ only in a number. Empty if it writes none."""
    mails: int


def usual_stamp(mails: Sequence[Mail]) -> Stamp | None:
    """The topmost header on more than half of the mail."""
    on_top = [parse_results(h)[0] for mail in mails for h in mail.authentication_results[:1]]
    on_top = [server for server in on_top if not server or _HOST_NAME.fullmatch(server)]
    for family, count in Counter(map(_unnumbered, on_top)).most_common(1):
        if count * 2 > len(mails):
            return Stamp(
                tuple(sorted({s for s in on_top if s and _unnumbered(s) == family})), count
            )
    return None


def _unnumbered(server: str) -> str:
    host, dot, domain = server.partition(".")
    return re.sub(r"\d+", "0", host) + dot + domain


def is_at_home(stamp: Stamp, domains: Iterable[str]) -> bool:
    """Whether its ids lie in one of the domains."""
    endings = tuple(f".{domain}" for domain in domains)
    return bool(stamp.ids) and all(f".{server}".endswith(endings) for server in stamp.ids)


def trusted_depth(mail: Mail, policy: EmailPolicy) -> int | None:
    """How many verdicts stand above the one that the policy believes. None if it believes none."""
    headers = list(map(parse_results, mail.authentication_results))
    if policy.trust_topmost_authentication_results and headers and headers[0][1]:
        return 0
    servers = [server for server, results in headers if results]
    return next(
        (n for n, server in enumerate(servers) if is_trusted(server, policy.trusted_authserv_ids)),
        None,
    )
