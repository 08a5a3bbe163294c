"""The optional HTTP side: health, metrics, sends and the inspector."""
