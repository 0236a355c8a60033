"""The kinds of value that a setting can have. A description completes "NAME must be …"."""

import math
import re
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

MEGABYTE = 1024 * 1024


def _host(text: str) -> str:
    """Check a host name or address, and give it one form for comparing."""
    if re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", text):
        return text.lower().rstrip(".")
    return str(ip_address(text.removeprefix("[").removesuffix("]")))


def _base_url(text: str) -> str:
    parts = urlsplit(text)
    _ = parts.port  # reading it checks it
    if re.search(r"[\s?#@]", text) or parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError
    return text.rstrip("/")


def _bytes_in(megabytes: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*(?:MB)?", megabytes, re.IGNORECASE)
    if not found:
        raise ValueError
    return math.ceil(float(found[1]) * MEGABYTE)


_LIST = BeforeValidator(lambda text: re.findall(r"[^\s,;]+", text))

Token = Annotated[
    str,
    Field(
        pattern=r"""^([!#-&(-~][!-~]*)?$""",  # visible ASCII that does not start with a quote
        description="the token alone, with no quotes, spaces or unusual characters. Copy it again",
    ),
]
BaseUrl = Annotated[
    str,
    AfterValidator(_base_url),
    Field(description="an http:// or https:// address, with no query or password"),
]
Host = Annotated[
    str,
    AfterValidator(_host),
    Field(description="a host name or address alone, such as 127.0.0.1"),
]
Hosts = Annotated[
    frozenset[Host],
    _LIST,
    Field(
        description="a list of host names or addresses with no scheme, port or wildcard, "
        "such as files.internal,10.0.0.5"
    ),
]
Port = Annotated[int, Field(ge=0, le=65535, description="a number from 0 to 65535, such as 8080")]
Location = Annotated[
    str,
    Field(
        pattern=r"^[^\x00-\x1f]*$",
        description="free of control characters. In .env, put a path with backslashes "
        "in single quotes",
    ),
]
UserIds = Annotated[
    frozenset[Annotated[str, Field(pattern=r"^[UW][A-Z0-9]+$")]],
    _LIST,
    Field(
        description="a list of Slack user ids, such as U012AB3CD,U045EF6GH. "
        "A person's profile menu has Copy member ID"
    ),
]
ChannelIds = Annotated[
    frozenset[Annotated[str, Field(pattern=r"^[CGD][A-Z0-9]+$")]],
    _LIST,
    Field(
        description="a list of Slack channel ids, such as C012AB3CD,C045EF6GH. "
        "A channel's id is at the foot of its details"
    ),
]
Days = Annotated[
    int,
    # Digits only, since pydantic would read 1.000 as one day.
    BeforeValidator(int),
    Field(gt=0, lt=100_000, description="a whole number of days above 0, such as 30"),
]
Switch = Annotated[bool, Field(description="on or off")]
Megabytes = Annotated[
    int,
    BeforeValidator(_bytes_in),
    Field(gt=0, description="a number of megabytes above 0, such as 100"),
]
LogLevel = Annotated[
    Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
    BeforeValidator(lambda text: re.sub("^WARN$", "WARNING", text.upper())),
    Field(description="one of debug, info, warning, error, critical"),
]
LogFormat = Annotated[
    Literal["text", "json"], BeforeValidator(str.lower), Field(description="text or json")
]
