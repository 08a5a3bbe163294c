"""The flags that several commands have."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from threadwise.app.config.environment import DEFAULT_CONFIG
from threadwise.domain.inputs.text import encodable

_MAX_ARGUMENT_CHARACTERS = 2_000


def add_config(parser: ArgumentParser) -> None:
    about = "default: %(default)s, or without that the THREADWISE_ variables alone"
    parser.add_argument("--config", type=Path, default=DEFAULT_CONFIG, metavar="FILE", help=about)


def add_json(parser: ArgumentParser, shape: str = "one JSON object") -> None:
    parser.add_argument("--json", action="store_true", help=f"print {shape}")


def positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise ArgumentTypeError("must be a whole number, at least 1")
    return int(text)


def something(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("is empty; an id that starts with $ needs 'single quotes'")
    if len(text) > _MAX_ARGUMENT_CHARACTERS:
        raise ArgumentTypeError(f"is longer than {_MAX_ARGUMENT_CHARACTERS:,} characters")
    return encodable(text)
