"""Turn a file that a person saved into text."""

from bs4.dammit import UnicodeDammit


def decode(data: bytes) -> str:
    """Follows a byte order mark. Without one, reads UTF-8, or else what Notepad calls ANSI."""
    if not data:
        return ""  # the library would log a warning
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
