"""The HTTP clients for polls and downloads, with their limits and guards."""
