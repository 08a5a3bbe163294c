"""The folder of a SQLite state: its files, whether they can be written, and locks on them."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from shutil import disk_usage
from tempfile import TemporaryFile

from threadwise.ports.store import StoreError

STATE_FILE = "state.db"
LOG_FILE = f"{STATE_FILE}-wal"
GATEWAY_LOCK = "lock"
OUTAGE_LOCK = "outage"
"""Held while the gateway cannot write. Unlike a note, a lock takes no room."""

_FILES = (STATE_FILE, LOG_FILE, f"{STATE_FILE}-shm", GATEWAY_LOCK, OUTAGE_LOCK)


def holds_state(directory: Path | None) -> bool:
    return directory is not None and (directory / STATE_FILE).exists()


def read_only_files(directory: Path) -> str | None:
    """Their names and the fix. SQLite opens them without a word, and then fails to write."""
    paths = [directory, *(directory / name for name in _FILES)]
    barred = [str(p) for p in paths if os.path.lexists(p) and not os.access(p, os.R_OK | os.W_OK)]
    if not barred:
        return None
    return (
        f"this user may not write to {', '.join(barred)}; allow it with `chmod u+rw` or `chown`, "
        "on a disk that is not mounted read-only, and delete nothing"
    )


def write_fault(directory: Path) -> str | None:
    """As another process can tell. An idle gateway does not know yet that the disk is full."""
    cause = read_only_files(directory) or _lack_of_room(directory)
    if is_held(directory / OUTAGE_LOCK):
        return f"the gateway cannot write to the state, so work waits: {cause or 'see its log'}"
    return cause


def _lack_of_room(directory: Path) -> str | None:
    """Found by writing a page, since free space tells nothing of quotas."""
    try:
        with TemporaryFile(dir=directory) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        return f"nothing can be written to {directory}: {error.strerror}"
    return None


def crowds_disk(log_file: Path) -> bool:
    """Emptying the log takes up to its own size, so that must happen while there is still room."""
    with suppress(OSError):
        return 2 * log_file.stat().st_size > disk_usage(log_file).free
    return False


def connect(path: Path, *, timeout: float) -> "closing[sqlite3.Connection]":
    if not path.exists():  # closing any handle on a file drops the process's locks on it
        path.touch(mode=0o600)
    return closing(sqlite3.connect(path, timeout=timeout, isolation_level=None))


def take(lock: sqlite3.Connection, kind: str = "EXCLUSIVE") -> bool:
    """A lock that the system releases however the process ends, on every platform."""
    try:
        lock.execute("PRAGMA journal_mode = MEMORY")  # a journal would need room
        lock.execute(f"BEGIN {kind}")
        lock.execute("PRAGMA schema_version")  # a shared lock is taken by reading
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with connect(path, timeout=0) as lock:
            return not take(lock, "DEFERRED")
    except sqlite3.Error as error:
        raise StoreError(f"cannot open {path}: {read_only_files(path.parent) or error}") from error
