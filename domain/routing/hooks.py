"""Calling a user's function in place of ours, and making sure of what it returns."""

from collections.abc import Callable
from typing import Any

from threadwise.domain.inputs.settings import AccountSettings
from threadwise.domain.routing.keys import digest, join_key
from threadwise.domain.routing.verdict import Decision

_MAX_KEY_CHARACTERS = 1_500


class PolicyError(Exception):
    """A user's function failed. The message names the setting; its cause is the original error."""

    def __init__(self, problem: str, message: Any) -> None:
        super().__init__(problem)
        self.message_id: str | None = message.id
        self.sender: str = message.sender


def decide(message: Any, policy: AccountSettings, ours: Callable[[Any, Any], Decision]) -> Decision:
    if policy.admission is None:
        return ours(message, policy)
    decision = _call("admission", policy.admission, message, policy)
    if not isinstance(decision, Decision):
        raise PolicyError(f"admission returned {type(decision).__name__}, not a Decision", message)
    return decision


def key_of(message: Any, policy: AccountSettings, ours: Callable[[Any, Any], str]) -> str:
    """A key of the user's own making goes under the account's name, so accounts never share one."""
    if policy.session_key is None:
        return ours(message, policy)
    key = _call("session_key", policy.session_key, message, policy)
    if not isinstance(key, str) or not key:
        raise PolicyError(f"session_key returned {type(key).__name__}, not a key", message)
    is_ours = key.startswith(f"{policy.name}/") and key.isascii() and key.isprintable()
    key = key if is_ours else join_key(policy.name, "own", key)
    return (
        key if len(key) <= _MAX_KEY_CHARACTERS else join_key(policy.name, "own-long", digest(key))
    )


def _call(
    setting: str, function: Callable[[Any, Any], object], message: Any, policy: object
) -> object:
    try:
        return function(message, policy)
    except Exception as error:
        raise PolicyError(f"{setting} raised {type(error).__name__}", message) from error
