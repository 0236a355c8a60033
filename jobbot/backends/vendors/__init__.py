"""One file for each built-in backend."""
