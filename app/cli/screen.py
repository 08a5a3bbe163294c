"""What `chat` prints. It only ever appends, and the agent's words can hold no escape."""

import logging
import re
import traceback
from collections.abc import Collection
from typing import TextIO

from threadwise.app.logs import Event, printable
from threadwise.domain.inputs.settings import redacted

# The gateway closes a code block that is still growing, and takes that back with the next piece.
_LAST_FENCE = re.compile(r"\n *(?:`{3,}|~{3,})\Z")
_PIECES = re.compile(r"[^\n\t]+")


class Screen:
    """Answers go to `out`, and all else to `aside`."""

    def __init__(self, out: TextIO, aside: TextIO) -> None:
        self._out, self._aside = out, aside
        self._is_mid_line = False
        self._growing = self._printed = self._held_back = ""
        self.writes = 0
        self.failure: OSError | None = None
        """Kept for the caller, since the gateway would try again for a day."""

    def grow(self, message_id: str, text: str) -> None:
        if message_id != self._growing:
            self.finish()
            self._growing, self._printed = message_id, ""
        if not text.startswith(self._printed):
            self.note("the answer starts again")
            self._printed = ""
        new = text.removeprefix(self._printed)
        certain = _LAST_FENCE.sub("", new)
        self._printed, self._held_back = self._printed + certain, new.removeprefix(certain)
        self._write(certain)

    def say(self, text: str) -> None:
        self.finish()
        self._write(f"{text}\n")

    def note(self, text: str) -> None:
        self.end_line()
        print(_harmless(f"[{text}]"), file=self._aside, flush=True)

    def finish(self) -> None:
        """The answer is complete."""
        self._write(self._held_back)
        self._printed, self._held_back = self._printed + self._held_back, ""
        self.end_line()

    def prompt(self) -> None:
        self.finish()
        self._write("> ")

    def end_line(self, *, is_echoed: bool = False) -> None:
        """With `is_echoed`, the person's Enter has done it."""
        if self._is_mid_line and not is_echoed:
            self._write("\n")
        self._is_mid_line = False

    def _write(self, text: str) -> None:
        if text:
            self.writes += 1
            self._is_mid_line = not text.endswith("\n")
            try:
                print(_harmless(text), end="", file=self._out, flush=True)
            except OSError as error:
                self.failure = error


def _harmless(text: str) -> str:
    return _PIECES.sub(lambda piece: printable(piece[0]), text.replace("\r\n", "\n"))


class Troubles(logging.Handler):
    """The log's warnings as notes, each cause once for a turn."""

    def __init__(self, screen: Screen, secrets: Collection[str]) -> None:
        super().__init__(logging.WARNING)
        self._screen = screen
        self._secrets = secrets
        self._told: set[tuple[object, object]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if isinstance(event := record.msg, Event) and (error := event.fields.get("error")):
            cause = event.fields.get("turn", record.created), str(error)
            if cause in self._told:
                return
            self._told.add(cause)
            text = f"{event.name}: {error}"
        self._screen.note(redacted(text + _trace(record), self._secrets))


def _trace(record: logging.LogRecord) -> str:
    """From the first frame that is not the gateway's, if there is one."""
    _, error, frames = record.exc_info or (None, None, None)
    own = frames
    while own and own.tb_frame.f_globals.get("__name__", "").startswith("threadwise."):
        own = own.tb_next
    lines = traceback.format_exception(None, error, own or frames) if error else []
    return "".join(["\n", *lines]).rstrip()
