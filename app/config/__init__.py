"""The configuration: its file, the environment, and the platforms and agents that it can name."""
