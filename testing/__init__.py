"""Test an agent and its settings against the real gateway, with no network and no waiting.

`threadwise.testing.strategies` needs hypothesis, and `threadwise.testing.contracts` needs pytest.
"""

from typing import TYPE_CHECKING

from threadwise.domain.exports import lazy

if TYPE_CHECKING:
    from threadwise.testing.account import MemoryAccount as MemoryAccount
    from threadwise.testing.builders import mail as mail
    from threadwise.testing.builders import matrix_event as matrix_event
    from threadwise.testing.builders import mattermost_post as mattermost_post
    from threadwise.testing.clock import FakeClock as FakeClock
    from threadwise.testing.posts import Post as Post
    from threadwise.testing.sandbox import Sandbox as Sandbox
    from threadwise.testing.store import MemoryStore as MemoryStore
else:  # so that the builders, like the domain, need only attrs
    __all__, __getattr__ = lazy(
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
