"""The flags that several commands have."""

from argparse import ArgumentParser
from pathlib import Path


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default="threadwise.toml",
        metavar="FILE",
        help="default: %(default)s",
    )


def add_json(parser: ArgumentParser, shape: str = "one JSON object") -> None:
    parser.add_argument("--json", action="store_true", help=f"print {shape}")
