"""A released import path."""

from threadwise.domain.conversation.turn import *  # noqa: F403
