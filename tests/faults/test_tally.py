"""The count can fail."""

import pytest

from tests.faults.tally import Lane, Question, Seen, tally
from threadwise.domain.conversation.commands import DELAYED, FAILED

APOLOGY = Seen(("here",), FAILED)


def part(number, part=0, *, place="here", run="a", foreign=0, answering=None):
    return Seen((place,), f"answer one {number} {part} {run} {foreign} {'x' * 90}", answering)


@pytest.mark.parametrize(
    ("rest", "findings"),
    [
        ([part(1), part(1, 1)], set()),
        ([Seen(("here",), DELAYED)], {"told to wait", "lost"}),
        ([APOLOGY], {"failed visibly"}),
        ([part(1), part(1, 1), APOLOGY], {"failed visibly"}),
        ([part(1)], {"lost"}),
        ([part(1), part(1), part(1, 1)], {"doubled"}),
        ([part(1), part(1, 1), APOLOGY, APOLOGY], {"failed visibly", "doubled"}),
        ([part(1), APOLOGY, part(1, 1)], {"doubled"}),
        ([part(1), part(1, 1, run="b"), APOLOGY], {"failed visibly"}),
        ([APOLOGY, part(1)], {"failed visibly", "lost"}),
        ([part(1, 1), part(1)], {"out of order"}),
        ([part(1), part(1, 1, run="b")], {"garbled"}),
        ([part(1), part(1, 1, place="there")], {"misdelivered", "lost"}),
        ([part(1), part(1, 1, answering="first")], {"misdelivered", "lost"}),
        ([part(1), part(1, 1, foreign=1)], {"misdelivered", "lost"}),
    ],
)
def test_each_broken_promise_is_counted(rest, findings):
    lane = Lane("one", None, ("here",), [Question("first", 1), Question("second", 2)])
    assert set(+tally([lane], [part(0), *rest])) - {"sent", "answered"} == findings
