"""When a message may join the turn before it, and when it must."""

MAX_PARTS = 20


def check(turn, last, gather_seconds, *, is_first, is_gathered):
    """`last` is the latest in the lane. Times are compared in whole seconds, so there is some play."""
    is_plain = last and last.kind == "turn" and last.trigger == "message"
    is_theirs = is_plain and last.act.post.sender == turn.act.post.sender
    can_join = gather_seconds and is_theirs and not (last.has_started or last.stopped_at)
    assert is_plain or not is_gathered, f"{turn} was merged with what is no message"
    assert is_theirs or not is_gathered, f"{turn} was merged with another person's"
    assert can_join or not is_gathered, f"{turn} was merged with a turn that had begun"
    if (
        can_join
        and len(last.earlier) + 1 < MAX_PARTS
        and "edited" not in (last.act.change, turn.act.change)
    ):
        apart = turn.act.post.sent_at - last.act.post.sent_at
        assert is_gathered or (is_first and apart > gather_seconds), f"{turn} was not gathered"
        assert not (is_gathered and is_first and apart > gather_seconds + 2), (
            f"{turn} was gathered too late"
        )
