"""Start local servers, play conversations through the real gateway, and print the threads."""

from argparse import ArgumentParser, Namespace
from pkgutil import resolve_name


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave it all running until Ctrl-C")


def run(options: Namespace) -> int:
    # By name: the demo is built on the gateway, not the gateway on the demo.
    return int(resolve_name("threadwise.testing.demo.main:run_demo")(keep=options.keep))
