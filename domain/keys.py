"""Keys for sessions, records and sends. The formats are stored data: see ADR/0004-key-format.md."""

from hashlib import sha256
from urllib.parse import quote, unquote


def join_key(*parts: str) -> str:
    """Join opaque ids so that different sequences never give the same key."""
    return "/".join([quote(part, safe="!$:@+=<>", errors="surrogatepass") for part in parts])


def split_key(key: str) -> list[str]:
    return [unquote(part) for part in key.split("/")]


def digest(*parts: str) -> str:
    """A 128-bit name for a sequence of ids, safe in URLs and mail headers."""
    return sha256(join_key(*parts).encode()).hexdigest()[:32]
