"""Start local servers, play conversations through the real gateway, and print the threads."""

from argparse import ArgumentParser, Namespace

from threadwise.app.demo.main import run_demo


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave it all running until Ctrl-C")


def run(options: Namespace) -> int:
    return run_demo(keep=options.keep)
