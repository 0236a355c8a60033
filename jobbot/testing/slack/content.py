"""Check a message's text, blocks and metadata as Slack does."""

import json
import re

from pydantic import ValidationError

from jobbot.testing.slack.block_kit import Layout
from jobbot.testing.slack.model import TEAM_URL, File
from jobbot.testing.slack.wire import Json, Refusal, structured, walk
from jobbot.testing.slack.workspace import Workspace

LONGEST_TEXT = 40_000
MOST_BLOCKS = 50
LONGEST_BLOCKS = 13_000  # undocumented: where users report `msg_blocks_too_long`
LONGEST_METADATA = 4_000  # undocumented: a cautious guess
INLINE_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")

_PERMALINK = re.compile(re.escape(TEAM_URL) + r"files/\w+/(\w+)/")
_EVENT_TYPE = re.compile(r"[A-Za-z0-9_-]+")


def text_and_blocks(slack: Workspace, args: Json) -> tuple[str, list[Json]]:
    text = str(args.get("text") or "")[:LONGEST_TEXT]
    blocks = structured(args, "blocks", "invalid_blocks_format") or []
    if not text and not blocks:
        raise Refusal("no_text")
    check_blocks(slack, blocks, MOST_BLOCKS)
    if size(blocks) > LONGEST_BLOCKS:
        raise Refusal("msg_blocks_too_long")
    return text, blocks


def check_blocks(slack: Workspace, blocks: list[Json], most: int) -> None:
    try:
        Layout.model_validate({"blocks": blocks})
    except ValidationError as invalid:
        first = invalid.errors()[0]
        pointer = "/".join(map(str, first["loc"]))
        raise Refusal("invalid_blocks", f"{first['msg']} [json-pointer:/{pointer}]") from None
    if len(blocks) > most:
        raise Refusal("invalid_blocks", f"no more than {most} items allowed [json-pointer:/blocks]")
    for index, block in enumerate(blocks):
        for node in walk(block):
            if node.get("type") == "image":
                _check_image(slack, node, f"/blocks/{index}")


def _check_image(slack: Workspace, image: Json, pointer: str) -> None:
    if source := image.get("slack_file"):
        file = slack.files.get(source.get("id")) or linked_file(slack, source.get("url", ""))
        if file is None or file.mimetype not in INLINE_IMAGE_TYPES:
            detail = f"invalid slack file [json-pointer:{pointer}/slack_file]"
            raise Refusal("invalid_blocks", detail)
    elif slack.refuses_image(image["image_url"]):
        detail = f"downloading image failed [json-pointer:{pointer}/image_url]"
        raise Refusal("invalid_blocks", detail)


def linked_file(slack: Workspace, url: str) -> File | None:
    permalink = _PERMALINK.match(url)
    return slack.files.get(permalink[1]) if permalink else None


def metadata_and_warning(args: Json) -> tuple[Json | None, Json]:
    """The metadata to keep, and the reply's warning. Slack drops malformed metadata but posts."""
    metadata = structured(args, "metadata", "invalid_metadata_format")
    if size(metadata) > LONGEST_METADATA:
        raise Refusal("metadata_too_large")
    match metadata:
        case None:
            return None, {}
        case {"event_type": str(name), "event_payload": dict()} if _EVENT_TYPE.fullmatch(name):
            return metadata, {}
    warning = "invalid_metadata_schema"
    return None, {"warning": warning, "response_metadata": {"warnings": [warning]}}


def size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
