"""Erasing a session or a person."""

from collections import Counter

from threadwise.ports.records import Records


async def forget(
    records: Records, session: str | None, person: str | None, *, dry_run: bool
) -> tuple[Counter[str], bool]:
    """What was erased, and whether its copies are gone too."""
    return +await records.erase(session, person, dry_run), dry_run or await records.scrub()
