"""Read a backend's key and base URL from the environment. Errors never repeat a value."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from jobbot.core.errors import NeedsAdmin

_VISIBLE_ASCII = re.compile(r"[!-~]*")


def read_api_key(env: Mapping[str, str], variable: str) -> str:
    key = env.get(variable, "").strip()
    if not _VISIBLE_ASCII.fullmatch(key):
        raise NeedsAdmin(
            f"{variable} holds a space, a line break or a character outside ASCII. "
            "Set it to the key alone."
        )
    return key


def read_base_url(env: Mapping[str, str], variable: str) -> str:
    url = env.get(variable, "").strip()
    if url and not _is_base_url(url):
        raise NeedsAdmin(
            f"{variable} must be an http:// or https:// URL with a host, and no query or password."
        )
    return url.rstrip("/")


def _is_base_url(url: str) -> bool:
    if not _VISIBLE_ASCII.fullmatch(url) or "?" in url or "#" in url:
        return False
    try:
        parts = urlsplit(url)
        addressable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return addressable and parts.scheme in ("http", "https") and parts.username is None
