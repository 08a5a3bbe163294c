"""A turn in words, for an agent that keeps its own history, and its approvals for a person."""

import json
from collections.abc import Sequence

from threadwise.domain.conversation.turn import Context, HistoryEntry, Turn
from threadwise.domain.inputs.text import fenced, one_line
from threadwise.domain.inputs.wire import Json

_CONTEXT_HEADING = "Context, not addressed to you (one JSON object a line):"
_EARLIER_HEADING = "Earlier in this conversation (one JSON object a line):"
_MAX_RETOLD_CHARACTERS = 100_000
_MAX_DETAIL_CHARACTERS = 3_000


def missed(turn: Turn) -> Sequence[HistoryEntry]:
    return turn.history[len(turn.history) - turn.missed :]


def preamble(turn: Turn, retold: Sequence[HistoryEntry]) -> str:
    """All that a turn says besides its message's text, with the newest of `retold` that fit."""
    earlier: list[str] = []
    room = _MAX_RETOLD_CHARACTERS
    for entry in reversed(retold):
        said = {"from": entry.sender_name if entry.role == "user" else "you", "text": entry.text}
        lines = [*map(_context_line, entry.context), _json_line(said)]
        if (room := room - sum(map(len, lines))) < 0:
            break
        earlier[:0] = lines
    message, about = turn.message, turn.conversation
    source = {
        "from": "a timer that you set" if turn.trigger == "timer" else message.sender_name,
        "id": message.sender,
        "platform": turn.platform,
        "subject" if about.title_is_subject else "channel": about.title,
    }
    return "\n\n".join(
        [
            *(["\n".join([_EARLIER_HEADING, *earlier])] if earlier else []),
            *context_blocks(turn.context),
            f"The message that follows: {_json_line(source)}",
        ]
    )


def approval(title: str, details: object = None) -> str:
    """The text of a question with the options yes and no. `details` is text or JSON."""
    asked = one_line(title, 500) or "The agent wants to use a tool."
    if not details:
        return f"Approval needed: {asked}"
    whole = details if isinstance(details, str) else json.dumps(details, ensure_ascii=False)
    shown, rest = whole[:_MAX_DETAIL_CHARACTERS], len(whole) - _MAX_DETAIL_CHARACTERS
    cut = f"\n\n{rest:,} more characters are not shown." if rest > 0 else ""
    return f"Approval needed: {asked}\n\n{fenced(shown)}{cut}"


def context_blocks(lines: Sequence[Context]) -> list[str]:
    return ["\n".join([_CONTEXT_HEADING, *map(_context_line, lines)])] if lines else []


def _context_line(item: Context) -> str:
    return _json_line(
        {
            "kind": item.kind,
            "from": item.sender_name,
            "untrusted": item.untrusted,
            "text": item.text,
            "on": "a message of yours" if item.kind == "reaction" else "",
        }
    )


def _json_line(fields: Json) -> str:
    return json.dumps({key: value for key, value in fields.items() if value}, ensure_ascii=False)
