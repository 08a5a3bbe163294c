"""A released import path."""

from threadwise.domain.routing.verdict import *  # noqa: F403
