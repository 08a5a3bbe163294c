"""What the gateway needs from the outside: transport, clock, store and agent."""
