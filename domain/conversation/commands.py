"""The commands that the gateway answers itself, and the other things that it says."""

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
DELAYED = "I cannot answer just now. I will as soon as I can; there is no need to ask again."
FAILED = "Sorry, I could not answer that."
