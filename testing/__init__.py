"""Test an agent and its settings against the real gateway, with no network and no waiting.

`threadwise.testing.strategies` needs hypothesis, and `threadwise.testing.contracts` needs pytest.
"""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.testing.account import MemoryAccount
    from threadwise.testing.builders import mail, matrix_event, mattermost_post
    from threadwise.testing.clock import FakeClock
    from threadwise.testing.posts import Post
    from threadwise.testing.sandbox import Sandbox
    from threadwise.testing.store import MemoryStore

__all__ = [
    "FakeClock",
    "MemoryAccount",
    "MemoryStore",
    "Post",
    "Sandbox",
    "mail",
    "matrix_event",
    "mattermost_post",
]

if not TYPE_CHECKING:  # so that the builders, like the domain, need only attrs
    __getattr__ = lazy(
        __name__,
        {
            "account": ["MemoryAccount"],
            "builders": ["mail", "matrix_event", "mattermost_post"],
            "clock": ["FakeClock"],
            "posts": ["Post"],
            "sandbox": ["Sandbox"],
            "store": ["MemoryStore"],
        },
    )
