"""A released import path."""

from threadwise.domain.delivery.layout import *  # noqa: F403
