"""`KEY_file` names a file that holds the secret `KEY`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import Attribute

MAX_SECRET_BYTES = 2**16


def file_keys(known: Mapping[str, "Attribute[Any]"]) -> dict[str, str]:
    """For each secret. A table's own key of that name keeps its meaning."""
    keys = {key: f"{key}_file" for key, attribute in known.items() if not attribute.repr}
    return {key: file_key for key, file_key in keys.items() if file_key not in known}


def read_secret(path: Path) -> str:
    """Raises ValueError. That omits the path, which may be the secret itself under the wrong key."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SECRET_BYTES + 1)
        if len(data) > MAX_SECRET_BYTES:
            raise ValueError(f"names a file that is larger than {MAX_SECRET_BYTES >> 10} KiB")
        secret = data.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ValueError(f"names a file that cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("names a file that is not UTF-8; save it in that encoding") from None
    if "\0" in secret:
        raise ValueError("names a file that has a NUL character; save it as text in UTF-8")
    if not secret.strip():
        raise ValueError("names a file that is empty")
    return secret
