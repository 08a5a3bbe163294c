"""Names of the form local@domain, which anything that is stored may hold."""

import re
import string

MAX_ADDRESS_BYTES = 254

_ADDRESS = re.compile(
    r'(?:[^\s\0-\x1f\x7f-\x9f"(),:;<>@\[\\\]]{1,200}|"[ !#-\[\]-~]{1,200}")'
    r"@[\w-]{1,63}(?:\.[\w-]{1,63}){0,20}"
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def is_address(text: str) -> bool:
    return len(text.encode(errors="replace")) <= MAX_ADDRESS_BYTES and bool(
        _ADDRESS.fullmatch(text)
    )


def canonical(address: str) -> str:
    """For comparing. Only ASCII is folded: `str.lower` would turn the Kelvin sign into a k."""
    return address.lower() if address.isascii() else address.translate(_ASCII_LOWER)
