"""The commands that the gateway answers itself, and the other things that it says."""

from threadwise.domain.routing import Ask, Effect, Reset, Say, Stop

HELP = (
    "Write to me and I answer in the same conversation.\n\n"
    "- `!reset` makes me forget this conversation\n"
    "- `!stop` cancels the answer that I am working on\n"
    "- `!help` shows this"
)
RESET_DONE = "I have forgotten this conversation."
STOPPED = "Stopped."
NOTHING_TO_STOP = "Nothing is running here."
BUSY = "I am still on the previous message. This one is queued."
TOO_MANY = "Too many messages are waiting here, so I am not taking more for now."
FAILED = "Sorry, I could not answer that."


def command_or(ask: Ask) -> Effect:
    """The command that the message consists of, if any; otherwise the turn itself."""
    text = ask.request.message.text.strip()
    match text[1:].lower() if text.startswith(("!", "/")) else None:
        case "reset":
            return Reset(session=ask.session, address=ask.address)
        case "stop":
            return Stop(session=ask.session, address=ask.address)
        case "help":
            return Say(session=ask.session, address=ask.address, text=HELP)
        case _:
            return ask
