"""The adapters that configuration and commands can reach. Only the gateway imports others."""

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.settings import StoreSettings

__all__ = ["StoreSettings", "SystemClock"]
