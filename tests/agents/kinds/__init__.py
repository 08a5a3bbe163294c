"""The kinds of agent that test_contract.py runs on. Each module here is one, and gives:

`SUPPORTS`, a set of the `FEATURES`, and `program(directory)`, which returns a `Program`.
With `IS_SLOW`, for a second agent of a protocol, all its tests are marked slow.

Every scripted agent goes by the last word of the person's text:

count   answers "turn N", N being the person's messages in the agent's own session
stream  answers "one two three" in pieces
tool    reports one tool call, "Searching", and answers "found"
file    returns report.txt, which holds "the report"
echo    answers with all the text, file names and file contents that came with that message
deploy  asks approval for "Deploy"; then logs "deployed" and says so, or says "not deployed"
hang    says "working" and hangs; logs "cancelled" when it is
crash   exits in the middle of an answer

To log is to add a line to the file `log` in the directory.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Protocol

FEATURES = {
    "notices",
    "files_in",
    "files_out",
    "questions",  # `deploy` asks, and "yes" or "no" answers
    "approvals",  # with the options yes and no, so a reaction answers too
    "lasting_questions",  # they outlive a kill of either side
    "away",  # it is a server, which only `start` brings back
}


class Program(Protocol):
    """One scripted agent. It serves all the tests of its kind."""

    def agent(self, **settings):
        """A new `Agent` for it. With "questions", `settings` may hold `approvers`."""

    def impostor(self, url):
        """An `Agent` for something that does not speak the protocol, such as the server at `url`."""

    async def start(self):
        """Returns once it can be reached. It does nothing if it runs, or if the gateway starts it."""

    async def kill(self):
        """As `kill -9`. It does nothing if nothing runs."""


def kinds(*features):
    """The names of those that have all the features."""
    assert set(features) <= FEATURES
    names = [module.name for module in iter_modules(__path__)]
    return [name for name in names if set(features) <= load(name).SUPPORTS]


def load(name):
    kind = import_module(f"{__name__}.{name}")
    assert kind.SUPPORTS <= FEATURES, f"{name} has unknown features"
    return kind
