import pytest

from tests.support.costs import bytes_for_a_streamed_answer, cost_of_a_turn


@pytest.mark.parametrize(("platform", "cost"), [("mattermost", (2, 21)), ("matrix", (2, 28))])
async def test_a_turn_takes_so_many_flushes_and_statements(platform, cost, tmp_path):
    assert await cost_of_a_turn(platform, tmp_path) == cost


def test_a_streamed_answer_is_stored_twice_and_not_at_each_edit():
    assert 8_000 < bytes_for_a_streamed_answer() < 11_000
