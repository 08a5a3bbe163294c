"""Internationalised domains as the network takes them: IDNA 2008, with the mapping of UTS 46.

Python's own codec is IDNA 2003, by which straße.example is strasse.example, somebody else's domain.
"""


def a_labels(domain: str) -> str:
    """Raises UnicodeError, which is a ValueError, for a name that no domain can have."""
    if domain.isascii():
        return domain
    import idna

    return idna.encode(domain, uts46=True).decode()


def on_the_wire(address: str) -> str:
    """An impossible domain stays as it was written, for the server to refuse."""
    local, _, domain = address.rpartition("@")
    try:
        return f"{local}@{a_labels(domain)}"
    except UnicodeError:
        return address
