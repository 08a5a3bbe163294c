"""Against a stub: Synapse cannot be made to refuse only a later message of a thread."""

import pytest
from attrs import evolve

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.matrix.api import ServerError
from threadwise.adapters.matrix.sending import Sender
from threadwise.domain.routing.standalone import a_post


class RefusingApi:
    async def get(self, *path):
        raise ServerError(404, {"errcode": "M_NOT_FOUND"}, {})

    async def call(self, *path, **options):
        raise ServerError(400, {"errcode": "M_UNKNOWN"}, {})


@pytest.mark.parametrize("is_first", [True, False])
async def test_a_400_blames_the_root_only_until_the_thread_has_taken_a_message(is_first):
    envelope = {"room_id": "!r", "relates_to": {"rel_type": "m.thread", "event_id": "$root"}}
    step = evolve(a_post(opens_response=is_first), envelope=envelope)
    outcome = await Sender(RefusingApi(), "@bot:example.org", None, SystemClock()).perform(step)
    assert outcome.thread_gone is is_first
