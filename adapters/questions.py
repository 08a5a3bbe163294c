"""What the platforms' questions share."""

from pathlib import Path

from threadwise.adapters.tls import ca_file_faults
from threadwise.ports.interview import Interview

GATHERING = "Lines that one person writes this quickly get one answer. With 0, each gets its own."
MENTIONS = "In a channel it answers when it is mentioned; false answers every message."


def ask_ca_file(interview: Interview) -> str:
    """Absolute, since the configuration's paths start at its own folder."""

    def judge(answer: str) -> list[str]:
        return [problem for _, problem in ca_file_faults({"ca_file": Path(answer).expanduser()})]

    question = "A private certificate authority's PEM file, if the server needs one"
    answer = interview.rarely_ask("--ca-file", question, judge)
    path = Path(answer).expanduser()
    # The file itself may be a link that each renewal points elsewhere.
    return answer and str(path.parent.resolve() / path.name)


def with_scheme(answer: str, scheme: str = "https") -> str:
    """People type a bare host name."""
    return answer if "://" in answer else f"{scheme}://{answer}"
