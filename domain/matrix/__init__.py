"""Matrix: events, relations and rooms."""
