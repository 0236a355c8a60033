"""The HTTP server's routes."""
