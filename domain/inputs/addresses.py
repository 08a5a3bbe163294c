"""Names of the form local@domain, which anything that is stored may hold."""

import re
import string
import unicodedata

MAX_ADDRESS_BYTES = 254

_ADDRESS = re.compile(
    r'(?:[^\s\0-\x1f\x7f-\x9f"(),:;<>@\[\\\]]{1,200}|"[ !#-\[\]-~]{1,200}")'
    r"@[\w-]{1,63}(?:\.[\w-]{1,63}){0,20}"
)
_CONTEXTUAL = "\u200c\u200d\u00b7\u0375\u05f3\u05f4\u30fb"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def is_address(text: str) -> bool:
    if len(text.encode(errors="replace")) > MAX_ADDRESS_BYTES:
        return False
    if not text.isascii():
        text = "".join("x" if _is_part_of_a_word(each) else each for each in text)
    return bool(_ADDRESS.fullmatch(text))


def _is_part_of_a_word(character: str) -> bool:
    """Vowel signs, joiners and the like, which domains have and `\\w` lacks. RFC 5892."""
    return unicodedata.category(character) in ("Mn", "Mc") or character in _CONTEXTUAL


def canonical(address: str) -> str:
    """For comparing. Only ASCII is folded: `str.lower` would turn the Kelvin sign into a k."""
    return address.lower() if address.isascii() else address.translate(_ASCII_LOWER)


def comparable(address: str) -> str:
    """The same for both spellings of an internationalised domain. Keys hold `canonical` instead."""
    if address.isascii():
        return address.lower()
    local, at, domain = address.rpartition("@")
    return canonical(local) + at + ".".join(map(_ascii_label, domain.split(".")))


def _ascii_label(label: str) -> str:
    """Its A-label, if it has one. No label above ASCII comes out as an ordinary ASCII one."""
    if label.isascii():
        return label.lower()
    # One by one, since `str.lower` would make a closing Σ the final ς, which is another domain's.
    lower = "".join(map(str.lower, unicodedata.normalize("NFKC", label)))
    return "xn--" + unicodedata.normalize("NFC", lower).encode("punycode").decode()
