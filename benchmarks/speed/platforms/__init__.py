"""For each platform: its server, and a person who asks and times the answers."""
