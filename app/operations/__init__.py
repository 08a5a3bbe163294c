"""What an operator can ask and do, over ports. The commands and the inspector draw the results."""
