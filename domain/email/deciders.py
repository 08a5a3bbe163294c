"""Those whom a question names, on mail. Naming somebody never adds a recipient."""

from threadwise.domain.email.policy import is_entry
from threadwise.domain.inputs.addresses import comparable
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.sequels import Decider


def decider(entry: str, address: Json) -> Decider | None:
    """The mail names only its own recipients, so that it gives away nobody's address."""
    if not is_entry(entry):
        return None
    reply = address["reply"]
    is_recipient = comparable(entry) in map(comparable, (*reply["to"], *reply["cc"]))
    return Decider(entry, mention=entry if is_recipient else "")
