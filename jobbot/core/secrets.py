"""Keeps keys out of whatever is shown, stored or logged, even when a backend echoes them."""

import builtins
import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

HIDDEN = "[hidden]"
SHORTEST_SECRET = 8  # hiding anything shorter would mangle ordinary text

# How vendors' keys begin, for noticing one where it should not be.
KEY_PREFIXES = (
    *("rpa_", "r8_", "fd_", "hf_"),  # RunPod, Replicate, FineData, Hugging Face
    *("sk-", "sk_"),  # OpenAI, Stripe and many others
    *("xoxa-", "xoxb-", "xoxc-", "xoxd-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"),  # Slack
    *("gho_", "ghp_", "ghs_", "ghu_", "github_pat_"),
    "AIza",  # Google
    "eyJ",  # any JSON web token
)


class Scrubber:
    """Replaces each secret, in any usual encoding, with [hidden]."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {
            form for secret in secrets if len(secret) >= SHORTEST_SECRET for form in _forms(secret)
        }
        # Longest first, so that a secret which contains another leaves no remainder.
        self._forms = sorted(forms, key=lambda form: (-len(form), form))
        self._encoded_forms = [form.encode() for form in self._forms]

    # A search per form is many times faster than one regular expression of alternatives.

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        return text

    def bytes(self, data: builtins.bytes) -> builtins.bytes:
        hidden = HIDDEN.encode()
        for form in self._encoded_forms:
            data = data.replace(form, hidden)
        return data

    def in_pieces(self) -> "PieceScrubber":
        return PieceScrubber(self._encoded_forms)


class PieceScrubber:
    """Scrubs one file piece by piece, with the same result as if it were whole."""

    def __init__(self, forms: list[bytes]) -> None:
        self._held_back = dict.fromkeys(forms, b"")  # for each form, what may be its start

    def scrub(self, piece: bytes, *, last: bool = False) -> bytes:
        for form, held_back in self._held_back.items():
            *parts, rest = (held_back + piece).split(form)
            cut = len(rest) if last else max(len(rest) - len(form) + 1, 0)
            piece, self._held_back[form] = HIDDEN.encode().join([*parts, rest[:cut]]), rest[cut:]
        return piece


def _forms(secret: str) -> set[str]:
    """The secret as it reads in plain text, in a URL, in JSON, and in JSON inside JSON."""
    in_urls = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    forms = {secret} | in_urls
    for _ in range(2):
        forms |= {escaped for form in forms for escaped in _in_json(form)}
    return forms


def _in_json(text: str) -> set[str]:
    """The text as JSON encoders write it. PHP's also escapes slashes, and Go's <, > and &."""
    usual = json.dumps(text)[1:-1]
    return {
        usual,
        json.dumps(text, ensure_ascii=False)[1:-1],
        usual.replace("/", r"\/"),
        re.sub("[<>&]", lambda sign: rf"\u{ord(sign[0]):04x}", usual),
    }
