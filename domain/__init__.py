"""Every routing decision, as pure functions over frozen values."""
