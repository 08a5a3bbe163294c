"""Each scenario has a `measure`, which takes a `Rig` and returns rows of the table."""
