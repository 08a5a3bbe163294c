"""Erase a session or a person from the state. It cannot be undone.

For a person, their own sessions go whole; in shared ones, their words and the answers to them do,
with the agent's state and the timers and questions that involve them.
What the platform, your logs and your backups hold is not touched. Exits 1 if nothing was found,
or if copies may be left.
"""

from argparse import ArgumentParser, Namespace

from threadwise.app.cli.options import add_config, add_json, something
from threadwise.app.cli.terminal import complain, counted, show
from threadwise.app.config.file import load_operator_config
from threadwise.app.operations.repairs import forget

_NOUNS = {
    "messages": ("message record",),
    "lines": ("line of transcript", "lines of transcript"),
    "jobs": ("turn or send", "turns or sends"),
    "routing_entries": ("routing entry", "routing entries"),
}
_NOUNS_IF_ANY = {"states": ("state",), "timers": ("timer",), "questions": ("question",)}
_USERNAMES_EXPIRE = (
    "  A username is known only while its messages are on record; a user id always is."
)


def add_arguments(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--session", type=something, metavar="KEY", help="as `why` shows it")
    what.add_argument(
        "--person", type=something, metavar="WHO", help="a user id, username or mail address"
    )
    parser.add_argument("--dry-run", action="store_true", help="only count what would be erased")
    add_config(parser)
    add_json(parser)


async def run(options: Namespace) -> int:
    store = load_operator_config(options.config).store
    async with store.open_records() as records:
        erased, is_scrubbed = await forget(
            records, options.session, options.person, options.dry_run
        )
    has_old_state = store.has_unused_state()
    nouns = _NOUNS | {name: noun for name, noun in _NOUNS_IF_ANY.items() if erased[name]}
    counts = ", ".join(counted(erased[name], *noun) for name, noun in nouns.items())
    summary = [f"{'Would erase' if options.dry_run else 'Erased'} {counts}."] if erased else []
    show({name: erased[name] for name in _NOUNS | _NOUNS_IF_ANY}, summary, as_json=options.json)
    if not erased:
        hint = [_USERNAMES_EXPIRE] if options.person and "@" not in options.person[1:] else []
        complain(f"the state holds nothing of {options.session or options.person}", *hint)
    if not is_scrubbed:
        complain("the write-ahead log is in use and may hold old copies; run this again")
    if has_old_state:
        complain(f"{store.directory} still holds the state from before `migrate`; delete it")
    return 0 if erased and is_scrubbed and not has_old_state else 1
