"""What the adapters' checks share: telling a fault of the line from a refusal by the server."""

import socket
import ssl
from collections.abc import Iterator

from threadwise.ports.checks import Finding

_CA_FILE = "set ca_file to your authority's PEM file, or use the host name in the certificate"


def failure(
    topic: str, error: BaseException, *, key: str, otherwise: str, untrusted: str = _CA_FILE
) -> Finding:
    """`key` is the setting with the server's address. `otherwise` is the fix if it was reached."""
    fixes: list[tuple[type[BaseException], str]] = [
        (ssl.SSLCertVerificationError, untrusted),
        (ssl.SSLError, f"the port does not speak TLS: correct the scheme or the port in {key}"),
        (socket.gaierror, f"the host name is unknown: correct {key}"),
        (OSError, f"correct the host and port in {key}, or start the server, or open the firewall"),
    ]
    found = (fix for kind, fix in fixes if any(isinstance(e, kind) for e in causes(error)))
    return Finding("fault", topic, str(error) or type(error).__name__, next(found, otherwise))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and what led to it, which `raise ... from None` only hides."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
