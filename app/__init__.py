"""The gateway: intake, turns and delivery, with its configuration and commands."""
