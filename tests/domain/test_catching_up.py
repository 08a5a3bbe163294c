import pytest

from threadwise.domain.email.catch_up import may_be_news
from threadwise.domain.matrix.rooms import Room

MINUTE_0, MINUTE_1, MINUTE_2 = (f"Thu, 1 Jan 1970 00:0{n}:00 +0000" for n in range(3))


@pytest.mark.parametrize(
    ("arrived_at", "date", "backlog_until", "expected"),
    [
        (61, MINUTE_2, 0, True),
        (60, MINUTE_2, 0, False),
        (100, MINUTE_2, 100, False),
        (None, MINUTE_2, 200, True),
        (999, MINUTE_1, 0, False),  # a move has reset its arrival
        (None, MINUTE_0, 0, False),
        (61, "", 0, True),
        (61, "soon", 0, True),
    ],
)
def test_which_mail_is_news_in_a_mailbox_that_is_read_again(
    arrived_at, date, backlog_until, expected
):
    assert may_be_news(arrived_at, date, since=60, backlog_until=backlog_until) is expected


@pytest.mark.parametrize(("then", "now"), [(2, 2), (2, 5), (5, 2), (3, 2), (5, 6)])
def test_a_message_whose_key_was_late_is_direct_if_its_room_was(then, now):
    earlier, later = (
        Room(id="!r", members={f"@{n}": "" for n in range(size)}) for size in (then, now)
    )
    room = later.as_of(earlier.some_members())
    assert room.is_direct_for("@0") == (then == 2)
    assert 2 in (then, now) or room == later
