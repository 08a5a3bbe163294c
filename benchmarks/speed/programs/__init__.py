"""What runs in a process of its own. Each prints a line with "ready" once it is."""
