"""Senders that are programs, by their names: daemons, postmasters and the robots of lists."""

import re
from typing import Literal

from threadwise.domain.email import stock_phrases as stock
from threadwise.domain.email.addresses import mailboxes
from threadwise.domain.email.outline import keyword, local_part

_DAEMON = re.compile(r"mail(?:er)?[-_. ]?(?:daemon|delivery[-_.]?(?:sub)?system)|mdaemon")
_ROLE = re.compile(
    r"(?:no|do[-_.]?not)[-_.]?reply(?:[-+_.].*)?|(?:sys|mail)?admin(?:istrator)?"
    r"|root|system|daemon|mailer|microsoftexchange[0-9a-f]{32}"
)
_POSTMASTER = re.compile(
    r"(?:.*[-_.])?(?:(?:post|mail)[-_. ]?master|bounces?|mailer[-_. ]?daemon)(?:[-+_.=\d].*)?"
    r"|e?-?mail[-_. ]?(?:delivery(?:[-_. ]?(?:(?:sub)?system|service))?|system|administrator)"
)
_LIST_PROGRAM = re.compile(r"majordomo(?:-owner)?|listserv|sympa(?:-request)?")
_LIST_ROLE = re.compile(
    r".+[-+](?:admin|owners?|request|bounces|ctl|help|confirm|noreply)(?:\+.*)?|owner-.+|mailman"
)
_LIST_HEADERS = frozenset(
    {"list-id", "list-help", "mailing-list", "x-mailman-version", "x-beenthere", "x-loop"}
)
_CLIENT = re.compile(r"(?:Apple|iPhone|iPad) Mail|Microsoft (?:Office )?Outlook \d")


def is_daemon(name: str | None) -> bool:
    return bool(_DAEMON.fullmatch(name or ""))


def is_role(headers: dict[str, str]) -> bool:
    """Such as noreply@ and admin@, unless a person's mail program wrote it."""
    sender = local_part(headers.get("from", "")) or ""
    return bool(_ROLE.fullmatch(sender)) and not _has_a_client(headers)


def is_postmaster(headers: dict[str, str]) -> bool:
    sender = headers.get("from", "")
    names = [local_part(sender) or "", *(box.name.lower() for box in mailboxes(sender))]
    return not _has_a_client(headers) and any(map(_POSTMASTER.fullmatch, names))


def list_robots_kind(headers: dict[str, str], subject: str) -> Literal["bounce", "report"] | None:
    """A list's owner writes from the same addresses, and posts carry the same program's name."""
    sender = local_part(headers.get("from", "")) or ""
    is_program = bool(_LIST_PROGRAM.fullmatch(sender))
    if _has_a_client(headers) or not (is_program or _LIST_ROLE.fullmatch(sender)):
        return None
    is_administrivia = keyword(headers.get("x-list-administrivia", "")) == "yes"
    is_post = not headers.keys().isdisjoint(("list-post", "x-mail-count", "x-ml-count"))
    if is_post and not is_administrivia:
        return None
    is_sure = is_program or is_administrivia or "x-mlserver" in headers
    is_of_a_list = is_sure or sender.endswith("-bounces") or not _LIST_HEADERS.isdisjoint(headers)
    if is_of_a_list and stock.LIST_REFUSAL.search(subject):
        return "bounce"
    return "report" if is_sure or (is_of_a_list and stock.LIST_NOTICE.search(subject)) else None


def _has_a_client(headers: dict[str, str]) -> bool:
    """Scripts write X-Mailer too, so there only the programs that people write in count."""
    return "user-agent" in headers or bool(_CLIENT.match(headers.get("x-mailer", "")))
