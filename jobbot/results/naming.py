"""Naming a file for what its bytes say that it is."""

import re
from pathlib import PurePosixPath

from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import Media, Output
from jobbot.core.sniff import UNKNOWN, sniff

WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def identify(output: Output, data: bytes) -> tuple[Media, str]:
    """Its kind and file name. Raises GiveUp where a link gave a page in place of the file."""
    media, extension = kind = sniff(data)
    if kind == UNKNOWN or output.media is Media.TEXT:
        if output.url and WEB_PAGE.match(data[:512]):
            raise GiveUp("the link leads to a web page")
        return Media.FILE, output.name
    # A ZIP may be a .docx, and an MP4 an .m4a: only a picture's name is overruled.
    keeps_name = media is not Media.IMAGE and PurePosixPath(output.name).suffix
    return media, output.name if keeps_name else with_extension(output.name, extension)


def with_extension(name: str, extension: str) -> str:
    return f"{PurePosixPath(name).stem}.{extension}"
