"""Certificates are always verified. `ca_file` adds a private authority to the system's."""

import ssl
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from threadwise.domain.inputs.settings import Fault


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Loading the system's authorities is slow, so it is done again only if `ca_file` has changed."""
    return _context(ca_file, Path(ca_file).read_bytes() if ca_file else b"")


@cache
def _context(ca_file: Path | None, _contents: bytes) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


def ca_file_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    if path := values.get("ca_file"):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except ssl.SSLError:
            yield "ca_file", f"{path} holds no PEM certificate"
        except OSError as error:
            yield "ca_file", f"cannot read {path}: {error.strerror}"
