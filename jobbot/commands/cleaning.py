"""Undoes what Slack, keyboards and the clipboard do to text, and hides pasted keys."""

import re
from urllib.parse import urlsplit

from jobbot.core.secrets import KEY_PREFIXES
from jobbot.core.text import clip, one_line

HIDDEN = "███"  # holds no bracket or quote, so that the text around it reads as it did
DOUBLE_QUOTES = '"“”„‟«»″＂'
SINGLE_QUOTES = "'‘’‚‛‹›′"
DASHES = "‐‑‒–—―−﹘﹣－"

_LINE_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_ODD_SPACE = re.compile(r"[^\S\n\t ]|[\u2800\u3164]")
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180b-\u180e\u200b\u200e\u200f"
    r"\u202a-\u202e\u2060-\u206f\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffc"
    r"\U000e0000-\U000e01ef]"
    # Emoji and some scripts need their joiners. Anywhere else they are removed.
    rf"|(?<![\u0600-\u1fff\u2100-\U0001ffff{_JOINERS}])[{_JOINERS}]+"
)
_TO_ASCII = str.maketrans(DASHES, "-" * len(DASHES), _JOINERS)

_QUOTE = rf"\\?[{DOUBLE_QUOTES}{SINGLE_QUOTES}`]"
_VALUE = rf"[^\s\\{DOUBLE_QUOTES}{SINGLE_QUOTES}`,;&|<>{{}}\[\]]"
_DASH = f"[-{DASHES}]"
_SECRET_NAME = r"(?:(?<![a-z])|api|access|secret)key|token|secret|password|signature|authorization"
_NAMED_KEY = re.compile(
    rf"(?<![-\w{DASHES}])[-\w{DASHES}]{{0,40}}?(?:{_SECRET_NAME})"
    rf"(?P<between>(?:{_QUOTE})?(?: ?[:=]\s{{0,9}}|(?<=api.key)[ \t]+)(?:{_QUOTE})?)"
    rf"(?:(?:bearer|basic|key|token)\s+)?{_VALUE}+",
    re.IGNORECASE,
)
_KEY_AFTER_SCHEME = re.compile(
    # "Key" and "token" are ordinary words too, so what follows them must look like a key.
    r"(?<![a-z0-9])(?:bearer:?\s+[*`<]*"
    rf"|(?:key|token)\s+[*`<]*(?={_VALUE}{{16}}|(?={_VALUE}{{8}}){_VALUE}{{0,16}}[0-9:])){_VALUE}+",
    re.IGNORECASE,
)
_PREFIX = "|".join(prefix.replace("-", _DASH) for prefix in KEY_PREFIXES)
_KEY_BY_SHAPE = re.compile(
    # Within an id such as `task-sk-1234567`, a prefix counts only if a key's length follows it.
    rf"(?<![A-Za-z0-9])(?:(?<![A-Za-z0-9]-)(?:{_PREFIX}){_VALUE}{{6,}}|(?:{_PREFIX})\w{{16,}}"
    r"|[0-9a-f-]{36}:[0-9a-f]{32})"  # an id and its secret, as fal joins them
)
_USERINFO = re.compile(r"(?<=://)[^\s/?#|>]*@")
_LOGIN = re.compile(r"(?<!\S)\S[^\s:]*:\S+@")


def visible(text: str) -> str:
    """Keep only visible characters, plain spaces, tabs and plain line breaks."""
    return _INVISIBLE.sub("", _ODD_SPACE.sub(" ", _LINE_BREAK.sub("\n", text)))


def undo_autocorrect(word: str) -> str:
    """Turn long dashes back into hyphens, and drop joiners."""
    return word.translate(_TO_ASCII)


def hide_keys(text: str) -> str:
    """Replace whatever looks like a secret with HIDDEN, and drop the login from URLs."""
    text = _USERINFO.sub("", text)
    text = _NAMED_KEY.sub(rf"{HIDDEN}\g<between>{HIDDEN}", text)
    return _KEY_BY_SHAPE.sub(HIDDEN, _KEY_AFTER_SCHEME.sub(HIDDEN, text))


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def echo(typed: str, most: int = 60) -> str:
    """Make a person's text safe to quote back to them: short, with no key or URL query."""
    shown = one_line(hide_keys(visible(typed[: most * 10])))
    return clip(_LOGIN.sub("", re.sub(r"\?\S+", "?…", shown)), most)
