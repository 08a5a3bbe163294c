"""Work in the queue: what goes in, how a turn lives, and how long things wait."""
