"""Ask a few questions, try the login, and write a configuration with no secrets in it.

What a flag answers is not asked, and without a terminal nothing is. Secrets are typed unseen, or
read from MATRIX_PASSWORD or MATRIX_TOKEN, MATTERMOST_TOKEN, MAIL_PASSWORD or MAIL_CLIENT_SECRET,
and AGENT_TOKEN.

  threadwise init
  threadwise init matrix --user-id @bot:example.org --allow '*:example.org'
  threadwise init email --address bot@gmail.com --allow ann@example.org

Exit codes: 0 written, 1 the try failed and nothing was written, 2 an answer is wrong or missing.
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from threadwise.adapters.email.providers import PROVIDERS
from threadwise.app.cli.interview import Interview
from threadwise.app.cli.options import add_config
from threadwise.app.cli.writing import set_up
from threadwise.app.logs import printable
from threadwise.domain.inputs.settings import ConfigError

_LISTS = ("--allow", "--trust")
_ANSWERS = {
    "every platform": {
        "--allow": ("WHO", "who may use the bot, separated by commas"),
        "--agent": ("TARGET", "module:function or a URL; without it, my_agent.py is written"),
        "--model": ("NAME", "makes the agent's URL an OpenAI-compatible API's"),
        "--ca-file": ("FILE", "a private certificate authority, in PEM"),
    },
    "Matrix and Mattermost": {
        "--url": ("URL", "the server; a Matrix one is found from the user id"),
        "--user-id": ("ID", "the bot on Matrix, such as @bot:example.org"),
    },
    "email": {
        "--address": ("ADDRESS", "the bot's address"),
        "--provider": ("NAME", f"{', '.join(PROVIDERS)}; found from their own addresses"),
        "--imap-url": ("URL", "for another provider: a host, host:port or URL"),
        "--smtp-url": ("URL", "the same for sending"),
        "--username": ("NAME", "the login, if it is not the address"),
        "--trust": (
            "IDS",
            "trusted_authserv_ids, topmost or off; found from the provider or inbox",
        ),
        "--tenant": ("ID", "Microsoft 365: the directory"),
        "--client-id": ("ID", "Microsoft 365: the application"),
    },
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [PLATFORM] [flags]"
    parser.add_argument(
        "platform", nargs="?", metavar="PLATFORM", help="matrix, mattermost or email"
    )
    add_config(parser)
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument("--no-connect", action="store_true", help="try nothing; needs no secret")
    for title, flags in _ANSWERS.items():
        group = parser.add_argument_group(title)
        for flag, (metavar, about) in flags.items():
            action = "append" if flag in _LISTS else "store"
            group.add_argument(flag, dest=flag, metavar=metavar, help=about, action=action)


def run(options: Namespace) -> int:
    given = {
        flag: ",".join(value) if flag in _LISTS else value
        for flag, value in vars(options).items()
        if flag.startswith("--") and value is not None
    }
    interview = Interview(
        given | ({"PLATFORM": options.platform} if options.platform else {}),
        os.environ,
        has_terminal=sys.stdin is not None and sys.stdin.isatty(),
        connects=not options.no_connect,
    )
    try:
        return set_up(interview, options.config, force=options.force)
    except EOFError:
        print("\nthreadwise: nothing was written", file=sys.stderr)
        return 1
    except ConfigError as error:
        print("threadwise: nothing was written", file=sys.stderr)
        for flag, problem in error.faults:
            print(printable(f"  {flag}: {problem}"), file=sys.stderr)
        return 2
