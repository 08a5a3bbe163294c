"""A released import path."""

from threadwise.domain.delivery.steps import *  # noqa: F403
