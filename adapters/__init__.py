"""Wire in, wire out, no decisions."""
