"""Keys for sessions, records and sends. The formats are stored data: see ADR/0004-key-format.md."""

import re
from hashlib import sha256
from urllib.parse import unquote

_PLAIN = re.compile(r"[A-Za-z0-9_.~!$:@+=<>-]*+")
_SPELLINGS = [chr(byte) if _PLAIN.fullmatch(chr(byte)) else f"%{byte:02X}" for byte in range(256)]


def join_key(*parts: str) -> str:
    """Join opaque ids so that different sequences never give the same key."""
    return "/".join(parts if _PLAIN.fullmatch("".join(parts)) else map(_percent_encoded, parts))


def _percent_encoded(part: str) -> str:
    if _PLAIN.fullmatch(part):
        return part
    return part.encode(errors="surrogatepass").decode("latin-1").translate(_SPELLINGS)


def split_key(key: str) -> list[str]:
    return [unquote(part) for part in key.split("/")]


def digest(*parts: str) -> str:
    """A 128-bit name for a sequence of ids, safe in URLs and mail headers."""
    return sha256(join_key(*parts).encode()).hexdigest()[:32]
