"""What an agent sees and says, and what the gateway says for itself."""
