"""The nouns and the rules. Nothing here does I/O or reads the time."""
