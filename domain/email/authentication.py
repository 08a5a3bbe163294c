"""Whether the receiving server vouches for From. https://www.rfc-editor.org/rfc/rfc8601"""

import re
from collections.abc import Sequence

from attrs import frozen

from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.tokens import tokens, unquoted
from threadwise.domain.inputs.addresses import canonical

_DOMAIN_PROPERTIES = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    # These prove nothing about From, but they are the server's whole verdict on the mail.
    "auth": (),
    "none": (),
}
_MAX_SUMMARY_RESULTS = 20
_ENTRY = re.compile(r'(\*\.)?[^\s;,=*()"]+')


@frozen
class Result:
    """One DMARC, DKIM or SPF clause, with the domain that it is about."""

    method: str
    verdict: str
    domain: str


def parse_results(header: str) -> tuple[str, list[Result]]:
    """The id of the server that wrote an Authentication-Results header, if any, and its clauses."""
    clauses: list[list[str]] = [[]]
    for token in tokens(canonical(header)):
        if token == ";":
            clauses.append([])
        elif token[0] != "(":
            clauses[-1].append(token)
    opening = "".join(clauses[0][:1])
    server = "" if "=" in opening else server_id(unquoted(opening))
    return server, [result for clause in clauses if clause and (result := _result(clause))]


def server_id(written: str) -> str:
    """An id as it is compared: without a job id after a slash, or a semicolon copied with it."""
    return canonical(written).strip().removesuffix(";").partition("/")[0].strip().removesuffix(".")


def could_match(entry: str) -> bool:
    """Whether an entry of `trusted_authserv_ids` is one id. "" is that of a header without any."""
    return not entry or bool(_ENTRY.fullmatch(server_id(entry)))


def _result(words: list[str]) -> Result | None:
    method, _, verdict = unquoted(words[0]).partition("=")
    method = method.partition("/")[0]
    if method not in _DOMAIN_PROPERTIES:
        return None
    for wanted in _DOMAIN_PROPERTIES[method]:
        for word in words[1:]:
            name, _, value = unquoted(word).partition("=")
            if name == wanted:
                return Result(method, verdict, domain_of(value))
    return Result(method, verdict, "")


def summary(header: str) -> str:
    """A short header that `is_authentic` reads as it does this one, without comments or addresses."""
    server, results = parse_results(header)
    clauses = [_plain(server)]
    for result in list(dict.fromkeys(results))[:_MAX_SUMMARY_RESULTS]:
        about = [
            f"{name}={_plain(result.domain)}" for name in _DOMAIN_PROPERTIES[result.method][:1]
        ]
        clauses.append(" ".join([f"{result.method}={_plain(result.verdict)}", *about]))
    return "; ".join(clauses)


def _plain(word: str) -> str:
    return word if re.fullmatch(r"[\w./-]{0,253}", word) else "?"


def is_authentic(
    sender: str,
    headers: Sequence[str],
    trusted_ids: Sequence[str],
    *,
    trust_topmost: bool = False,
    own_stamps: int = 0,
) -> bool:
    """The first `own_stamps` headers are surely the server's, and the trusted ones count together.

    If they hold no verdict, only the topmost trusted one counts: one below it came with the mail.
    """
    believed: list[Result] = []
    for position, header in enumerate(headers):
        if believed and position >= own_stamps:
            break
        server, results = parse_results(header)
        if (trust_topmost and position == 0) or is_trusted(server, trusted_ids):
            believed += results
    return vouch_for(domain_of(sender), believed)


def vouch_for(domain: str, results: list[Result]) -> bool:
    passes = [result for result in results if result.verdict == "pass"]
    if domain in [result.domain for result in passes]:
        return True
    # DMARC knows the domain's policy, and how close an alignment it asks for.
    if any(result.method == "dmarc" and result.verdict == "fail" for result in results):
        return False
    return any(_is_related(result, domain) for result in passes)


def is_trusted(server: str, trusted_ids: Sequence[str]) -> bool:
    entries = list(map(server_id, filter(could_match, trusted_ids)))
    return server in entries or any(
        entry.startswith("*.") and server.endswith(entry[1:]) for entry in entries
    )


def _is_related(result: Result, domain: str) -> bool:
    """The domain's parent; for DKIM and SPF also its subdomain, as in relaxed DMARC."""
    is_parent = "." in result.domain and domain.endswith(f".{result.domain}")
    is_child = "." in domain and result.domain.endswith(f".{domain}")
    return is_parent or (is_child and result.method != "dmarc")
