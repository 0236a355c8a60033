"""Recognise base64, alone or inside other text, so that it becomes a file and is never printed."""

import binascii
import re
from collections.abc import Callable

from jobbot.backends.extraction.scanning import substitute
from jobbot.core.sniff import UNKNOWN, sniff

PLACEHOLDER = "[binary data]"
LONGEST_URL = 4096

_SHORTEST = 32  # with a file's signature or padding to vouch for it
_SHORTEST_PLAIN = 80  # with neither; ids and digests are shorter
_LONGER_THAN_ANY_PATH = 500
_SAMPLE_LENGTH = 2000

# Both alphabets, and the backslash of "\/" and "\n" in JSON that was quoted inside a string.
# Quantifiers are possessive, so that no match backtracks.
_CHAR = r"[A-Za-z0-9+/_\\-]"
_LINE = rf"{_CHAR}{{{_SHORTEST},}}+"
_LAST_LINE = rf"\r?\n[ \t]{{0,8}}+{_CHAR}++(?!:)"  # not the "ValueError:" of a traceback
_MORE_LINES = rf"(?:\s{{1,10}}+{_LINE})++(?:{_LAST_LINE})?|{_LAST_LINE}(?=[=\"')\]]|$)"
_WRAPPING = rf"(?:{_MORE_LINES})?(?:==?(?:\\n)?)?"
_RUN = rf"(?<!{_CHAR}){_LINE}{_WRAPPING}"
_DATA_URI_HEAD = r"(?i:data:[\w.+/;= -]{0,100}+(?<=base64),)"

_IN_TEXT = re.compile(
    rf"(?P<url>https?://[^\s\"'<>]++)|{_DATA_URI_HEAD}\s?+(?P<data>{_CHAR}*+{_WRAPPING})|{_RUN}"
)
_IN_LONG_URL = re.compile(_RUN)
_WHOLE = re.compile(rf"\s*+(?:(?P<head>{_DATA_URI_HEAD})[\w+/=\s\\-]*+|{_RUN}\s*+)", re.ASCII)
_DIGEST_OR_SEQUENCE = re.compile(r"[0-9A-Fa-f\s-]*+|[A-Z\s]*+")
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


def decode_blob(text: str) -> bytes | None:
    """The bytes, if the whole of the text is a data URI or bare base64."""
    match = _WHOLE.fullmatch(text)
    if match and match["head"]:
        return _decode(text[match.end("head") :])
    return _decode(text) if match and _is_base64(text.strip()) else None


def without_blobs(text: str, keep: Callable[[bytes], object] | None = None) -> str:
    """Puts a placeholder where base64 was. Files of a known type among it are given to `keep`."""

    def replace(match: re.Match[str]) -> str:
        found, groups = match[0], match.groupdict()
        if groups.get("url"):  # its signature may well be base64, and must stay whole
            return found if len(found) <= LONGEST_URL else _IN_LONG_URL.sub(replace, found)
        if (declared := groups.get("data")) is None and not _is_base64(found):
            return found
        run = found if declared is None else declared
        if keep and _has_signature(run):
            keep(_decode(run))
        return PLACEHOLDER

    return substitute(_IN_TEXT, replace, text)


def _is_base64(run: str) -> bool:
    """Paths, digests and protein sequences use the same characters, but not in the same mix."""
    sample = run[:_SAMPLE_LENGTH]
    if sample.islower():
        return False
    if _has_signature(sample):
        return True
    if len(run) < _SHORTEST_PLAIN and not (run.endswith("=") and len(run) % 4 == 0):
        return False
    if sample.count("A") + sample.count("/") > len(sample) / 3:  # bytes of 0x00 and 0xFF
        return True
    if _DIGEST_OR_SEQUENCE.fullmatch(sample):
        return False
    capitals = sum(map(str.isupper, sample))
    unbroken = len(sample.split(maxsplit=1)[0])
    return capitals >= len(sample) / 5 or (capitals > 0 and unbroken >= _LONGER_THAN_ANY_PATH)


def _has_signature(run: str) -> bool:
    return sniff(_decode(run[:_SAMPLE_LENGTH])) != UNKNOWN


def _decode(run: str) -> bytes:
    unwrapped = run.replace("\\r", "").replace("\\n", "").encode("ascii", "ignore")
    digits = unwrapped.translate(_TO_STANDARD, delete=b"\\= \t\r\n\v\f")
    if len(digits) % 4 == 1:  # cut short, in the middle of a byte
        digits = digits[:-1]
    return binascii.a2b_base64(digits + b"==")
