import pytest

from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing.targets import Target, UnknownTarget

MATRIX = MatrixRules(MatrixPolicy(allow="*"), "@bot:hs")
MATTERMOST = MattermostRules(MattermostPolicy(allow="*"), "bot", "bot")
POST = "a" * 26


@pytest.mark.parametrize(
    ("rules", "link", "target"),
    [
        (MATRIX, "https://matrix.to/#/!r:hs/$e?via=hs", Target(to="!r:hs", thread="$e")),
        (MATRIX, "https://matrix.to/#/%21r%3Ahs?via=hs", Target(to="!r:hs")),
        (MATRIX, "https://chat.example/#/room/!r", Target(to="!r")),
        (MATRIX, "matrix:roomid/r:hs?via=hs", Target(to="!r:hs")),
        (MATTERMOST, f"https://chat.example/team/pl/{POST}", Target(thread=POST)),
    ],
)
def test_a_send_may_go_to_a_link(rules, link, target):
    assert rules.without_permalinks(Target(to=link)) == target


def test_a_link_to_an_alias_is_refused_with_its_cause():
    with pytest.raises(UnknownTarget, match="by the alias #ops:hs"):
        MATRIX.without_permalinks(Target(to="https://matrix.to/#/#ops:hs"))
