"""Reading the input, choosing the settings for it, and printing the result."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar, cast

from rich.console import Console
from rich.progress import Progress

from threadwise.adapters.email.explain import ANYONE, SavedMail, explain_mails, load_mail
from threadwise.adapters.email.saved import UnreadableInput, files_in, json_in, mails_in
from threadwise.adapters.matrix import explain
from threadwise.app.cli.drawing import draw
from threadwise.app.config.file import load_accounts
from threadwise.app.logs import printable
from threadwise.domain.inputs.settings import AccountSettings, ConfigError
from threadwise.domain.inputs.wire import Json
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.mattermost.policy import MattermostPolicy

Policy = TypeVar("Policy", bound=AccountSettings)

_BIG_INPUT_BYTES = 2 * 2**20


class Explainer:
    def __init__(self, config: Path | None, account: str | None, bot: str | None) -> None:
        self._accounts = (
            [a for a in load_accounts(config) if account in (None, a.name)] if config else None
        )
        self._bot = bot
        self._problems: list[str] = []

    def run(self, paths: Sequence[Path], *, as_json: bool) -> int:
        """A file that cannot be read is reported, and the others are still explained."""
        mails, chats = self._load(paths)
        rows = chain(explain_mails(mails, self._policy(ANYONE)) if mails else (), chats)
        if as_json:
            sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            draw(rows)
        for problem in self._problems:
            _tell(problem)
        return 1 if self._problems else 0

    def _load(self, paths: Sequence[Path]) -> tuple[list[SavedMail], list[Json]]:
        sizes: dict[Path, int] = {}
        for path in paths:
            try:
                sizes |= {file: file.stat().st_size for file in files_in(path)}
            except (OSError, UnreadableInput) as error:
                self._note(path, error)
        mails: list[SavedMail] = []
        chats: list[Json] = []
        console, total = Console(stderr=True), sum(sizes.values())
        is_quiet = total < _BIG_INPUT_BYTES or not console.is_terminal
        with Progress(console=console, transient=True, disable=is_quiet) as progress:
            bar = progress.add_task("Reading", total=total)
            for file in sizes:
                try:
                    if file.suffix.lower() == ".json":
                        chats += self._explain_chat(file)
                        continue
                    for source, raw in mails_in(file):
                        mails.append(load_mail(source, raw))
                        progress.advance(bar, len(raw))
                except (OSError, UnreadableInput) as error:
                    self._note(file, error)
        return mails, chats

    def _explain_chat(self, file: Path) -> Iterator[Json]:
        document = json_in(file)
        # A bot without a name cannot be mentioned, so then every message counts as meant for it.
        if explain.is_element_export(document):
            matrix = self._policy(MatrixPolicy(allow="*", require_mention=bool(self._bot)))
            bot = self._bot or getattr(matrix, "user_id", "@-:-")
            return explain.explain_element_export(str(file), document, matrix, bot)
        if explain.is_post_list(document):
            mattermost = self._policy(MattermostPolicy(allow="*", require_mention=bool(self._bot)))
            if mattermost.usernames():
                _tell("a post list has only user ids, so the usernames in allow match nobody here")
            if mattermost.require_mention and not self._bot:
                _tell("no post can mention the bot unless --bot gives its username")
            return explain.explain_post_list(str(file), document, mattermost, self._bot or "")
        raise UnreadableInput(f"{file} is neither an Element export nor a Mattermost post list")

    def _policy(self, default: Policy) -> Policy:
        if self._accounts is None:
            return default
        fitting = [account for account in self._accounts if isinstance(account, type(default))]
        if len(fitting) != 1:
            raise ConfigError(
                [(default.name, f"{len(fitting)} accounts fit the input; --account names one")]
            )
        return cast(Policy, fitting[0])

    def _note(self, path: Path, error: Exception) -> None:
        self._problems.append(
            f"cannot read {path}: {error.strerror}" if isinstance(error, OSError) else str(error)
        )


def _tell(text: str) -> None:
    print(printable(f"threadwise: {text}"), file=sys.stderr)
