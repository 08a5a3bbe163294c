"""Test an agent and its settings against the real gateway, with no network and no waiting."""

from threadwise.testing.posts import Post
from threadwise.testing.sandbox import Sandbox

__all__ = ["Post", "Sandbox"]
