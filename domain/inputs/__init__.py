"""What comes from outside and may be anything: people's text, servers' JSON, settings."""
