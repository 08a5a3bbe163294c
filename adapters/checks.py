"""What the adapters' checks share: telling a fault of the line from a refusal by the server."""

import socket
import ssl
from collections.abc import Iterator

from threadwise.ports.checks import Finding

_CA_FILE = "set ca_file to your authority's PEM file, or use the host name in the certificate"
_OUT_OF_DATE = "renew the server's certificate, or set this machine's clock"


def failure(
    topic: str, error: BaseException, *, key: str, otherwise: str, untrusted: str = _CA_FILE
) -> Finding:
    """`key` is the setting with the server's address. `otherwise` is the fix if it was reached."""
    for cause in causes(error):
        # Each library has its own long wording around this.
        if why := getattr(cause, "verify_message", None):
            fix = _OUT_OF_DATE if "expired" in why or "not yet valid" in why else untrusted
            return Finding("fault", topic, f"the server's certificate is not trusted: {why}", fix)
    fixes: list[tuple[type[BaseException], str]] = [
        (ssl.SSLError, f"the port does not speak TLS: correct the scheme or the port in {key}"),
        (socket.gaierror, f"the host name is unknown: correct {key}"),
        (
            TimeoutError,
            f"see that the scheme fits the port in {key}, and no firewall is in the way",
        ),
        (OSError, f"correct the host and port in {key}, or start the server, or open the firewall"),
    ]
    found = (fix for kind, fix in fixes if any(isinstance(e, kind) for e in causes(error)))
    return Finding("fault", topic, str(error) or type(error).__name__, next(found, otherwise))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and what led to it, which `raise ... from None` only hides."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
