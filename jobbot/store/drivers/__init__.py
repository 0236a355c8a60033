"""One driver for each database, behind the interface in base.py."""
