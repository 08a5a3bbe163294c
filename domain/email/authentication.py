"""Whether the receiving server vouches for From. https://www.rfc-editor.org/rfc/rfc8601"""

import re
from collections.abc import Sequence

from attrs import frozen

from threadwise.domain.email.addresses import canonical, domain_of
from threadwise.domain.email.tokens import tokens, unquoted

_DOMAIN_PROPERTIES = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    # These prove nothing about From, but they are the server's whole verdict on the mail.
    "auth": (),
    "none": (),
}
_MAX_SUMMARY_RESULTS = 20


@frozen
class Result:
    """One DMARC, DKIM or SPF clause, with the domain that it is about."""

    method: str
    verdict: str
    domain: str


def parse_results(header: str) -> tuple[str, list[Result]]:
    """The id of the server that wrote an Authentication-Results header, if any, and its clauses."""
    clauses: list[list[str]] = [[]]
    for token in tokens(header):
        if token == ";":
            clauses.append([])
        elif token[0] != "(":
            clauses[-1].append(token)
    opening = "".join(clauses[0][:1])
    server = "" if "=" in opening else canonical(unquoted(opening))
    return server, [result for clause in clauses if (result := _result(clause))]


def _result(words: list[str]) -> Result | None:
    pairs = [canonical(unquoted(word)).partition("=") for word in words]
    method = pairs[0][0].partition("/")[0] if pairs else ""
    if method not in _DOMAIN_PROPERTIES:
        return None
    properties = {name: value for name, _, value in reversed(pairs[1:])}
    about = next(
        (properties[name] for name in _DOMAIN_PROPERTIES[method] if name in properties), ""
    )
    return Result(method, pairs[0][2], domain_of(about))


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
    sender: str, headers: Sequence[str], trusted_ids: Sequence[str], *, trust_topmost: bool = False
) -> bool:
    """Only the topmost trusted header with a verdict counts: one below it came with the mail."""
    for position, header in enumerate(headers):
        server, results = parse_results(header)
        if results and ((trust_topmost and position == 0) or _is_trusted(server, trusted_ids)):
            domain = domain_of(sender)
            # DMARC knows the domain's policy, and how close an alignment it asks for.
            exactly = any(
                result.method == "dmarc" and result.verdict == "fail" for result in results
            )
            passes = [result for result in results if result.verdict == "pass"]
            return any(
                result.domain == domain if exactly else _aligned(result, domain)
                for result in passes
            )
    return False


def _is_trusted(server: str, trusted_ids: Sequence[str]) -> bool:
    return any(
        server.endswith(entry[1:]) if entry.startswith("*.") else server == entry
        for entry in map(canonical, trusted_ids)
    )


def _aligned(result: Result, domain: str) -> bool:
    """The same domain or its parent; for DKIM and SPF also its subdomain, as in relaxed DMARC."""
    if domain == result.domain:
        return True
    is_parent = "." in result.domain and domain.endswith(f".{result.domain}")
    is_child = "." in domain and result.domain.endswith(f".{domain}")
    return is_parent or (is_child and result.method != "dmarc")
