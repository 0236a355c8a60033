"""Typed text as Slack would deliver it: escaped, with links and mentions in angle brackets."""

import re
from collections.abc import Mapping

_LINKABLE = re.compile(
    r"""(?P<url>https?://[^\s<>"'`|]*[^\s<>"'`|.,;:!?)])|(?<![\w/])(?P<name>[@#][\w-]+)|[&<>]"""
)


def as_delivered(typed: str, names: Mapping[str, str]) -> str:
    """`names` maps the id of each person and channel to its name."""
    controls = {"@here": "<!here>", "@channel": "<!channel>"}
    for slack_id, name in names.items():
        sigil = "@" if slack_id.startswith("U") else "#"
        controls[sigil + name] = f"<{sigil}{slack_id}>"

    def convert(found: re.Match[str]) -> str:
        if found["url"]:
            return f"<{_escape(found['url'])}>"
        return controls.get(found[0].lower()) or _escape(found[0])

    return _LINKABLE.sub(convert, typed)


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
