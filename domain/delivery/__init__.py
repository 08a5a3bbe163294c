"""What should be visible, and the steps that get it there."""
