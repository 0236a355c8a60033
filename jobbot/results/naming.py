"""Finds a file's kind and name from its first bytes."""

import re
from pathlib import PurePosixPath

from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import Media, Output
from jobbot.core.sniff import UNKNOWN, sniff

WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


def identify(output: Output, head: bytes) -> tuple[Media, str]:
    """The output's kind and file name. Raises GiveUp if its link gave a web page instead."""
    media, extension = kind = sniff(head)
    if kind == UNKNOWN or output.media is Media.TEXT:
        if output.url and WEB_PAGE.match(head[:512]):
            raise GiveUp("the link leads to a web page")
        return Media.FILE, output.name
    # A ZIP may be a .docx, and an MP4 an .m4a: only a picture's name is overruled.
    keeps_name = media is not Media.IMAGE and PurePosixPath(output.name).suffix
    return media, output.name if keeps_name else with_extension(output.name, extension)


def with_extension(name: str, extension: str) -> str:
    return f"{PurePosixPath(name).stem}.{extension}"
