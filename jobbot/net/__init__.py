"""The HTTP clients for polls, downloads and sockets, with their limits and guards."""
