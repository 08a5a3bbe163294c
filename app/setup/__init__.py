"""`threadwise init` and `threadwise check`: from nothing to a bot that is known to work."""
