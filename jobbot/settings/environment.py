"""Reads the variables that settings come from: those that are exported, and those in `.env`."""

import io
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from dotenv.parser import parse_stream

from jobbot.core.decoding import decode
from jobbot.core.errors import NeedsAdmin

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
# Libraries read these from os.environ themselves.
NETWORK_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", *_PROXIES, *map(str.lower, _PROXIES))

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_CURLY_QUOTED = re.compile(r"^([^=\n]*=[^\S\n]*)[“”„‘’](.*?)[“”‘’](?=\s|$)", re.MULTILINE)


class Line(NamedTuple):
    """A NAME=value line of `.env`."""

    number: int
    name: str
    value: str


class Environment:
    """The variables from both places. An exported one wins, and an empty one counts as unset."""

    def __init__(
        self, exported: Mapping[str, str], lines: Sequence[Line] = (), no_dotenv: str = ""
    ) -> None:
        self.exported = _cleaned(exported)
        if self.exported.get("JOBBOT_PORT", "").startswith("tcp://"):
            del self.exported["JOBBOT_PORT"]  # Kubernetes sets it for a Service named jobbot
        self.lines = lines
        self.saved = _cleaned({line.name: line.value for line in lines})
        self.values = self.saved | self.exported
        self.no_dotenv = no_dotenv  # a sentence that says so, if the file was not found

    @classmethod
    def read(cls) -> Self:
        try:
            return cls(os.environ, parse_dotenv(Path(".env").read_bytes()))
        except (FileNotFoundError, IsADirectoryError):  # some people call their virtualenv .env
            return cls(os.environ, no_dotenv="There is no .env file in the current folder.")
        except OSError as error:
            raise NeedsAdmin(
                f"Cannot read .env ({error.strerror}). Check its permissions."
            ) from None

    def export_network_variables(self) -> None:
        """Copy them from `.env` to os.environ. Raises NeedsAdmin for a bad certificate file."""
        # Libraries prefer https_proxy to HTTPS_PROXY, so an exported one must win in either case.
        exported = {name.upper() for name in self.exported if name in NETWORK_VARIABLES}
        for name, value in self.saved.items():
            if name in NETWORK_VARIABLES and name.upper() not in exported:
                os.environ[name] = os.path.expanduser(value)  # noqa: PTH111 (Path would alter a URL)
        if path := os.environ.get("SSL_CERT_FILE"):
            _check_certificates(Path(path))


def parse_dotenv(data: bytes) -> list[Line]:
    """Read the lines of `.env`, taking values as written, since a key may hold a `$`.

    pydantic-settings' own reader would expand it, and would skip a line that it cannot read.
    """
    text = re.sub(r"\r\n?", "\n", decode(data)).translate(_INVISIBLE)
    lines = []
    for name, value, (source, number), failed in parse_stream(
        io.StringIO(_CURLY_QUOTED.sub(r"\1'\2'", text))
    ):
        number += source.removesuffix(source.lstrip()).count("\n")  # blank lines before it
        if name and value is not None and name.isprintable():
            lines.append(Line(number, name, value))
        elif name or failed:
            raise NeedsAdmin(
                f"Cannot read line {number} of .env. Write it as NAME=value with any quotes "
                "closed, or start it with # to make it a comment."
            )
    return lines


def _check_certificates(path: Path) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        reason = "it is not in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
        raise NeedsAdmin(
            f"SSL_CERT_FILE names a file that cannot be used ({reason}). Set it to the path of "
            "a file with -----BEGIN CERTIFICATE----- lines, or unset it."
        ) from None


def _cleaned(variables: Mapping[str, str]) -> dict[str, str]:
    stripped = {name: value.translate(_INVISIBLE).strip() for name, value in variables.items()}
    return {name: value for name, value in stripped.items() if value}
