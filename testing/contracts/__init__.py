"""Suites for adapters, to subclass in your own tests. They need pytest and pytest-asyncio."""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{suite}" for suite in ("conversation", "store", "transport", "waiting"))
)

from threadwise.testing.contracts.conversation import ConversationContract  # noqa: E402
from threadwise.testing.contracts.peer import Peer  # noqa: E402
from threadwise.testing.contracts.store import StoreContract  # noqa: E402
from threadwise.testing.contracts.transport import TransportContract  # noqa: E402

__all__ = ["ConversationContract", "Peer", "StoreContract", "TransportContract"]
