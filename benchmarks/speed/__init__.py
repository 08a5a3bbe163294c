"""What durability costs: threadwise beside a bot that stores nothing. See `__main__`."""
