"""Both chat platforms read an HTTP error the same way."""

import pytest

from threadwise.adapters.http import outcome_of
from threadwise.adapters.matrix import api as matrix
from threadwise.adapters.mattermost import api as mattermost
from threadwise.domain.delivery.steps import NotSent, Rejected, Unknown


@pytest.mark.parametrize(("api", "code"), [(matrix, "errcode"), (mattermost, "id")])
@pytest.mark.parametrize(
    ("status", "from_the_server", "from_a_proxy"),
    [
        (400, Rejected, NotSent),
        (401, NotSent, NotSent),
        (403, Rejected, NotSent),
        (408, NotSent, NotSent),
        (413, Rejected, Rejected),
        (429, NotSent, NotSent),
        (500, Unknown, Unknown),
        (501, Rejected, Unknown),
        (502, Unknown, Unknown),
    ],
)
def test_what_a_status_means_for_a_step(api, code, status, from_the_server, from_a_proxy):
    for body, expected in (({code: "x"}, from_the_server), (None, from_a_proxy)):
        error = api.ServerError(status, body, {"Retry-After": "7"})
        assert type(outcome_of(error)) is expected
        assert error.retry_after_seconds == (7 if status == 429 else None)
