"""Goes past each limit, and scales the main paths tenfold, with the real process."""
