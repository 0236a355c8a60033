"""Read a backend's key, base URL and password from the environment. Errors never repeat a value."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from jobbot.core.errors import NeedsAdmin

_VISIBLE_ASCII = re.compile(r"[!-~]*")
_LOGIN = re.compile(r"(?P<scheme>https?://)(?P<login>[^/?#]*)@(?P<rest>.*)", re.I)


@dataclass(frozen=True)
class Credentials:
    """Headers for a proxy in front of a backend's server, and the secrets in them."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)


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
    if url and not is_base_url(url):
        raise NeedsAdmin(
            f"{variable} must be an http:// or https:// URL with a host, and no query or password."
        )
    return url.rstrip("/")


def read_url_and_login(env: Mapping[str, str], variable: str) -> tuple[str, Credentials]:
    """The base URL without its `user:password@`, and the header that says the same."""
    url, credentials = env.get(variable, "").strip(), Credentials()
    if match := _LOGIN.fullmatch(url):
        url = match["scheme"] + match["rest"]
        user, _, password = match["login"].partition(":")
        encoded = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
        secret = password or user  # a token may stand in the user's place
        credentials = Credentials(
            {"Authorization": f"Basic {encoded}"}, (encoded, secret, unquote(secret))
        )
    if url and not is_base_url(url):
        raise NeedsAdmin(
            f"{variable} must be an http:// or https:// URL with a host, and no query. "
            "In user:password@, write / as %2F, ? as %3F and # as %23."
        )
    return url.rstrip("/"), credentials


def is_base_url(url: str) -> bool:
    if not _VISIBLE_ASCII.fullmatch(url) or "?" in url or "#" in url:
        return False
    try:
        parts = urlsplit(url)
        addressable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return addressable and parts.scheme in ("http", "https") and parts.username is None
