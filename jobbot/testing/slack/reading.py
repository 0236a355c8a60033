"""Extract from blocks their plain text, their links, and who is notified."""

import re
from collections.abc import Iterator, Mapping

from jobbot.testing.slack.wire import Json, walk

Names = Mapping[str, str]  # the id of a person or a channel -> its name

_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"@(\w+)|!subteam\^(\w+)|!(here|channel|everyone)")
_BARE_MENTION = re.compile(r"(?<![\w/])@([\w.-]*\w)")
_BARE_URL = re.compile(r"https?://[^\s`]*[^\s`.,;:!?)*_~]")
_URL = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BROADCASTS = {"here": "here", "channel": "channel", "everyone": "channel"}
_MARKERS = {"code": "`", "bold": "*", "italic": "_", "strike": "~"}


def as_blocks(text: str, *, verbatim: bool = False) -> list[Json]:
    return [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": verbatim}}]


def words(blocks: list[Json], names: Names) -> str:
    return "\n".join(_read(block, names) for block in blocks)


def links(blocks: list[Json]) -> list[str]:
    found = []
    for node in walk(blocks):
        if node.get("type") in ("link", "button") and "url" in node:
            found.append(node["url"])
        elif node.get("type") == "mrkdwn":
            found += [_decode(target) for target in _targets(node) if _URL.match(target)]
            found += map(_decode, _BARE_URL.findall(_auto_linked_text(node)))
    return found


def pings(blocks: list[Json], names: Names) -> set[str]:
    found = set()
    for node in walk(blocks):
        match node:
            case {"type": "user", "user_id": who} | {"type": "usergroup", "usergroup_id": who}:
                found.add(who)
            case {"type": "broadcast", "range": who}:
                found.add(_BROADCASTS[who])
            case {"type": "mrkdwn"}:
                found.update(_mentions(node, names))
    return found


def _mentions(mrkdwn: Json, names: Names) -> Iterator[str]:
    for target in _targets(mrkdwn):
        if mention := _MENTION.fullmatch(target):
            yield mention[1] or mention[2] or _BROADCASTS[mention[3]]
    for word in _BARE_MENTION.findall(_auto_linked_text(mrkdwn)):
        if word in _BROADCASTS:
            yield _BROADCASTS[word]
        yield from (who for who, name in names.items() if name == word and who.startswith("U"))


def _targets(mrkdwn: Json) -> list[str]:
    return [control[1] for control in _CONTROL.finditer(mrkdwn["text"])]


def _auto_linked_text(mrkdwn: Json) -> str:
    """The text in which Slack looks for bare URLs and @names."""
    return "" if mrkdwn.get("verbatim") else _CONTROL.sub(" ", mrkdwn["text"])


def _read(node: Json, names: Names) -> str:
    children = [_read(child, names) for child in node.get("elements", ())]
    match node["type"]:
        case "mrkdwn":
            return _decode(_CONTROL.sub(lambda found: _read_control(found, names), node["text"]))
        case "plain_text":
            return _decode(node["text"])
        case "section" | "header":
            parts = [node.get("text"), *node.get("fields", ()), node.get("accessory")]
            return "\n".join(_read(part, names) for part in parts if part)
        case "context" | "actions":
            return " ".join(children)
        case "button":
            return f"[{_read(node['text'], names)}]"
        case "image":
            return "[image]"
        case "divider":
            return "---"
        case "rich_text":
            return "\n".join(children)
        case "rich_text_section":
            return "".join(children).removesuffix("\n")
        case "rich_text_quote":
            return "\n".join(f"> {line}" for line in "".join(children).splitlines())
        case "rich_text_preformatted":
            return f"```\n{''.join(children)}\n```"
        case "rich_text_list" if node["style"] == "ordered":
            numbered = enumerate(children, node.get("offset", 0) + 1)
            return "\n".join(f"{number}. {child}" for number, child in numbered)
        case "rich_text_list":
            return "\n".join(f"• {child}" for child in children)
    markers = "".join(mark for style, mark in _MARKERS.items() if node.get("style", {}).get(style))
    return markers[::-1] + _read_inline(node, names) + markers


def _read_inline(node: Json, names: Names) -> str:
    match node:
        case {"user_id": who} | {"usergroup_id": who} | {"range": who}:
            return f"@{names.get(who, who)}"
        case {"channel_id": where}:
            return f"#{names.get(where, where)}"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
    return str(node.get("text") or node.get("fallback") or node.get("url", ""))


def _read_control(control: re.Match[str], names: Names) -> str:
    target, label = control[1], control[2]
    if mention := _MENTION.fullmatch(target):
        who = mention[1] or mention[2] or mention[3]
        return f"@{names.get(who, who)}"
    if target.startswith("#"):
        return f"#{names.get(target[1:], target[1:])}"
    return label or target


def _decode(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
