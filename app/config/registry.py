"""The adapters that configuration and commands can reach. Only the gateway imports others."""

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.checks import check as check_store
from threadwise.adapters.store.migrate import move as move_state
from threadwise.adapters.store.settings import StoreSettings

__all__ = ["StoreSettings", "SystemClock", "check_store", "move_state"]
