"""Backends that are described in a TOML file. docs/configured-backends.md is the manual.

At start-up, `file` checks each table against `schema` and makes a `backend` of it. For each poll,
the backend fills in its `requests`, `rules` decide the job's state, and `reading` makes the
snapshot. Whatever the table leaves out comes from `defaults`. A table with `kind` goes to
`instances` instead.
"""

from jobbot.backends.configured.file import ConfigFile, load, misplaced_keys
from jobbot.backends.configured.templates import is_secret

__all__ = ["ConfigFile", "is_secret", "load", "misplaced_keys"]
