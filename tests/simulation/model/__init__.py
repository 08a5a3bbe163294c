"""What must follow from what people did and what the agent said. It calls none of the gateway's rules."""
