"""A released import path."""

from threadwise.domain.conversation.answer import *  # noqa: F403
