"""What the commands and the inspector share: looking into the state, and mending it."""
