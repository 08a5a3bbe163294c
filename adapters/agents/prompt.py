"""A turn as the messages of a chat completion."""

from collections.abc import Iterator

from threadwise.adapters.agents.body import Base64
from threadwise.adapters.agents.files import is_image, is_text
from threadwise.adapters.agents.wording import context_blocks
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import File, HistoryEntry, Turn
from threadwise.domain.inputs.text import shorten
from threadwise.domain.inputs.wire import Json

_MAX_TEXT_FILE_CHARACTERS = 20_000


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
    pictures = [file for file in message.files if images and is_image(file)]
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
        left_over = context_blocks(entry.context) if entry.role == "assistant" else []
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
    return "\n\n".join([*context_blocks(entry.context), text])


def _inline(file: File) -> str:
    if not is_text(file):
        return ""
    start = file.data[: 4 * (_MAX_TEXT_FILE_CHARACTERS + 1)]  # a character has up to four bytes
    text = shorten(start.decode(errors="replace"), _MAX_TEXT_FILE_CHARACTERS)
    return f"Content of {file.name}:\n{text}"


def _image(file: File) -> Json:
    url = Base64(file.data, f"data:{file.media_type};base64,")
    return {"type": "image_url", "image_url": {"url": url}}
