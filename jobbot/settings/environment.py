"""The variables that settings come from: those that are exported, and those in `.env`."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from dotenv.parser import parse_stream

from jobbot.core.decoding import decode
from jobbot.core.errors import NeedsAdmin

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_CURLY_QUOTED = re.compile(r"^([^=\n]*=[^\S\n]*)[“”„‘’](.*?)[“”‘’](?=\s|$)", re.MULTILINE)


class Line(NamedTuple):
    number: int
    name: str
    value: str


class Environment:
    """An empty value counts as unset, and an exported variable wins over `.env`."""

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


def parse_dotenv(data: bytes) -> list[Line]:
    """Values are taken as written: a `$` in a key is not the start of a variable.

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


def _cleaned(variables: Mapping[str, str]) -> dict[str, str]:
    stripped = {name: value.translate(_INVISIBLE).strip() for name, value in variables.items()}
    return {name: value for name, value in stripped.items() if value}
