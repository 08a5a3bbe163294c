"""A turn in words: as the messages of a chat completion, or for an agent with its own history."""

import json
from collections.abc import Iterator, Sequence

from threadwise.adapters.agents.body import Base64
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, File, HistoryEntry, Turn
from threadwise.domain.inputs.text import fenced, one_line, shorten
from threadwise.domain.inputs.wire import Json

_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_MAX_TEXT_FILE_CHARACTERS = 20_000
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
            *_context(turn.context),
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


def shrinking_prompts(
    turn: Turn, *, system_prompt: str, history_characters: int, images: bool
) -> Iterator[list[Json]]:
    """Each has less history than the one before, by halving the budget. The last has none."""
    previous = None
    history_characters = int(min(history_characters, 2**32))  # it may be infinite
    for halvings in range(history_characters.bit_length() + 1):
        budget = history_characters >> halvings
        messages = chat_messages(
            turn, system_prompt=system_prompt, history_characters=budget, images=images
        )
        if messages != previous:
            yield messages
        previous = messages


def chat_messages(
    turn: Turn, *, system_prompt: str, history_characters: int, images: bool
) -> list[Json]:
    """The newest history that fits the budget, then the message, which is always sent whole."""
    message = turn.message
    pictures = [file for file in message.files if images and file.media_type in _IMAGE_TYPES]
    text = "\n\n".join(
        filter(None, [with_file_names(message.text, message.files), *map(_inline, message.files)])
    )
    if turn.conversation.title_is_subject and turn.conversation.title:
        text = f"Subject: {turn.conversation.title}\n\n{text}"  # often it is the whole question
    latest = HistoryEntry(
        role="user", sender_name=message.sender_name, text=text, context=turn.context
    )
    named = turn.conversation.kind == "channel"

    past: list[tuple[str, str]] = []
    for entry in reversed(turn.history):
        content = _content(entry, named)
        # An answer has the context of its message, if that was deleted.
        left_over = _context(entry.context) if entry.role == "assistant" else []
        history_characters -= len(content) + sum(map(len, left_over))
        if history_characters < 0:
            break
        past[:0] = [*(("user", each) for each in left_over), (entry.role, content)]

    # Many chat templates insist that roles alternate, starting with the user.
    if past and past[0][0] == "assistant":
        past.insert(0, ("user", "(earlier messages are left out)"))
    messages: list[Json] = [{"role": "system", "content": system_prompt}] if system_prompt else []
    for role, content in [*past, ("user", _content(latest, named))]:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{content}"
        else:
            messages.append({"role": role, "content": content})
    if pictures:
        messages[-1]["content"] = [
            {"type": "text", "text": messages[-1]["content"]},
            *map(_image, pictures),
        ]
    return messages


def _content(entry: HistoryEntry, named: bool) -> str:
    if entry.role == "assistant":
        return entry.text
    text = entry.text or "(mentions you)"
    if named:
        # Indented, so that only the gateway can start a line with a speaker's name.
        name = entry.sender_name.replace("[", "(").replace("]", ")")
        text = f"[{name}]: " + "\n  ".join(text.splitlines())
    return "\n\n".join([*_context(entry.context), text])


def _context(lines: Sequence[Context]) -> list[str]:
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


def _inline(file: File) -> str:
    if not file.media_type.startswith("text/") and file.media_type != "application/json":
        return ""
    start = file.data[: 4 * (_MAX_TEXT_FILE_CHARACTERS + 1)]  # a character has up to four bytes
    text = shorten(start.decode(errors="replace"), _MAX_TEXT_FILE_CHARACTERS)
    return f"Content of {file.name}:\n{text}"


def _image(file: File) -> Json:
    url = Base64(file.data, f"data:{file.media_type};base64,")
    return {"type": "image_url", "image_url": {"url": url}}
