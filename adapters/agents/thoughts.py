"""Keeping the <think>…</think> that a model's text may open with out of its answer."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_OPENING = re.compile(rf"\s*{_OPEN}")


class ThoughtFilter:
    """Takes the text in pieces that are cut anywhere. Once the answer has begun, tags are text."""

    def __init__(self) -> None:
        self._has_begun = self._is_thinking = self._has_thought = False
        self._held: list[str] = []
        """All that was kept back."""
        self._unread = ""
        """The end of that, which may be the start of a tag."""

    def feed(self, piece: str) -> str:
        """What can be shown now."""
        if self._has_begun or not piece:
            return piece
        self._held.append(piece)
        text, position = self._unread + piece, 0
        while True:
            if self._is_thinking:
                if (end := text.find(_CLOSE, position)) < 0:
                    self._unread = text[position:][-len(_CLOSE) :]
                    return ""
                position = end + len(_CLOSE)
                self._is_thinking, self._has_thought = False, True
            elif opening := _OPENING.match(text, position):
                position, self._is_thinking = opening.end(), True
            else:
                self._unread = text[position:].lstrip()
                self._has_begun = not _OPEN.startswith(self._unread)
                return self.rest() if self._has_begun else ""

    def rest(self) -> str:
        """What was kept back and is no thought after all, now that the text has ended well."""
        if self._has_thought:
            rest = "" if self._is_thinking else self._unread
        else:
            # Never closed, and with more on its line, the tag is what the answer is about.
            rest = "".join(self._held)
            rest = "" if rest.lstrip().startswith(f"{_OPEN}\n") else rest
        self._held, self._unread = [], ""
        return rest
