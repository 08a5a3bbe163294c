"""`threadwise demo`: the real gateway against servers that it starts itself."""
