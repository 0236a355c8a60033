"""Builds Slack's Block Kit blocks, within Slack's limits.

Text from users or backends must pass through `inline`, `literal`, `quote` or `code`, so that it
cannot ping, link or format.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Self
from urllib.parse import quote as percent_encode
from urllib.parse import urlsplit

from jobbot.core.text import clip, clip_start, one_line

Block = dict[str, Any]

LONGEST_TEXT = 3000  # in one text object
LONGEST_URL = 2800
# Slack's limit on a whole message is undocumented, and has been met near 13,000 characters.
MESSAGE_BUDGET = 11_000
ROOM_FOR_LINES = MESSAGE_BUDGET - 1000  # the rest is for the blocks around them

# mrkdwn cannot escape its formatting marks, so any that could take effect become look-alikes.
_MARKS = re.compile(r"^>|(?<![^\W_])[*_~]|\*(?![^\W_])")
_LOOK_ALIKES = {">": "›", "*": "∗", "_": "＿", "~": "∼"}
_CHANGES_OF_DIRECTION = re.compile("[\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Draft:
    """A rendered message, ready to send."""

    text: str  # for notifications and screen readers; the whole message if there are no blocks
    blocks: list[Block] = field(default_factory=list)
    shares_files: bool = False  # its text holds permalinks, which Slack must unfurl
    for_all: bool = False  # an answer that the whole channel should see
    replaces: bool = False  # as the answer to a button, it takes the place of what holds the button

    @classmethod
    def of(cls, headline: str, *more: str) -> Self:
        """A message of these lines, without the empty ones. The first is the notification."""
        return cls(headline, sections([headline, *more]))

    @property
    def digest(self) -> str:
        """A hash of the content, by which an edit that would change nothing is skipped."""
        return sha256(json.dumps([self.text, self.blocks]).encode()).hexdigest()[:16]


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def inline(text: str, most: int = 300) -> str:
    """Text to put within a line of mrkdwn, at most `most` long once escaped."""
    return _escaped(_MARKS.sub(lambda mark: _LOOK_ALIKES[mark[0]], _flat(text, most)), most)


def literal(text: str, most: int = 300) -> str:
    """As `inline`, but set as code, where marks can stay as they are."""
    escaped = _escaped(_flat(text, most), most)
    return escaped and f"`{escaped}`"


def exact(text: str, most: int = 300) -> str:
    """Text that may be copied, such as an id: plain, or as code if it holds formatting marks."""
    is_plain = not (_MARKS.search(_flat(text, most)) or text.count(":") > 1)  # :x: is an emoji
    return inline(text, most) if is_plain else literal(text, most)


def link(url: str, label: str = "") -> str:
    """Make a link. The default label is its host and file name, so it cannot mislead."""
    # A browser reads a backslash as a slash, and would go to a host other than the label's.
    target = escape(re.sub(r'[\s<>|`"\\]', lambda found: percent_encode(found[0]), url))
    if len(target) > LONGEST_URL:
        return f"{_host_and_file(url)} (the link is too long for Slack)"
    return f"<{target}|{label or _host_and_file(url)}>"


def mention(user: str) -> str:
    return f"<@{user}>"


def host(url: str) -> str:
    """A link's label where the file is already named beside it."""
    return _host_and_file(url).partition("/")[0]


def moment(at: float, now: float) -> str:
    """A time in each reader's own zone, with its day unless it is close."""
    utc = datetime.fromtimestamp(at, UTC)
    if abs(now - at) < 6 * 3600:
        return f"<!date^{at:.0f}^{{time}}|{utc:%H:%M} UTC>"
    return f"<!date^{at:.0f}^{{date_short_pretty}} {{time}}|{utc:%d %b %H:%M} UTC>"


def section(text: str) -> Block:
    return {"type": "section", "text": _mrkdwn(text)}


def sections(lines: Iterable[str]) -> list[Block]:
    """As few sections as hold these lines, each of which must fit in one."""
    texts: list[str] = []
    for line in filter(None, lines):
        if texts and len(texts[-1]) + len(line) < LONGEST_TEXT:
            texts[-1] += "\n" + line
        else:
            texts.append(line)
    return [section(text) for text in texts]


def context(*parts: str) -> list[Block]:
    kept = within(LONGEST_TEXT, filter(None, parts), gap=3)
    return [{"type": "context", "elements": [_mrkdwn(" · ".join(kept))]}] if kept else []


def small_print(lines: Iterable[str]) -> list[Block]:
    """As `sections`, in small grey type."""
    return [{"type": "context", "elements": [each["text"]]} for each in sections(lines)]


def header(text: str) -> Block:
    return {"type": "header", "text": _plain(text)}


def divider() -> Block:
    return {"type": "divider"}


def quote(text: str) -> list[Block]:
    return _rich("rich_text_quote", text)


def code(text: str) -> list[Block]:
    return _rich("rich_text_preformatted", text)


def linked_image(url: str, description: str, title: str = "") -> Block:
    return _image(description, title) | {"image_url": url}


def file_image(file_id: str, description: str, title: str = "") -> Block:
    return _image(description, title) | {"slack_file": {"id": file_id}}


def button(label: str, action_id: str, value: str, **more: object) -> Block:
    return {"type": "button", "text": _plain(label), "action_id": action_id, "value": value, **more}


def confirmation(title: str, text: str, yes: str, no: str) -> Block:
    parts = {"title": title, "text": text, "confirm": yes, "deny": no}
    return {name: _plain(part) for name, part in parts.items()} | {"style": "danger"}


def actions(buttons: Sequence[Block]) -> list[Block]:
    return [{"type": "actions", "elements": list(buttons)}] if buttons else []


def within(room: int, lines: Iterable[str], gap: int = 1) -> list[str]:
    """The first lines that fit together in `room` characters of JSON."""
    kept = []
    for line in lines:
        room -= size(line) + gap
        if room < 0:
            break
        kept.append(line)
    return kept


def size(content: Sequence[Block] | str) -> int:
    return len(json.dumps(content, ensure_ascii=False, separators=(",", ":")))


def _flat(text: str, most: int) -> str:
    return one_line(_CHANGES_OF_DIRECTION.sub("", text.lstrip()[: 4 * most])).replace("`", "'")


def _escaped(text: str, most: int) -> str:
    escaped = escape(text)
    if len(escaped) <= most:
        return escaped
    return re.sub(r"&\w*$", "", escaped[: most - 1]).removesuffix("*") + "…"


def _image(description: str, title: str) -> Block:
    titled = {"title": _plain(_escaped(_flat(title, 200), 200))} if title else {}
    return {"type": "image", "alt_text": description, **titled}


def _mrkdwn(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}  # or a bare @here would ping


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": text}


def _rich(kind: str, text: str) -> list[Block]:
    """Make a rich text block. Slack never parses one, so it cannot ping, link or be closed."""
    text = text.strip("\n")
    texts = [text[start : start + LONGEST_TEXT] for start in range(0, len(text), LONGEST_TEXT)]
    element = {"type": kind, "elements": [{"type": "text", "text": each} for each in texts]}
    return [{"type": "rich_text", "elements": [element]}] if text.strip() else []


def _host_and_file(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "link"
    folder, _, name = parts.path.rstrip("/").rpartition("/")
    host = clip_start(parts.hostname or "", 60)
    path = f"/{'…/' if folder else ''}{clip(name, 48)}" if name else ""
    return inline(f"{host}{path}".replace("|", "¦"), 120)
