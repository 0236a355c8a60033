"""Uploads: ask for a URL, send the bytes, complete, then wait while Slack processes them."""

import asyncio
import mimetypes
from collections.abc import AsyncIterable, Callable
from hashlib import sha256
from typing import NamedTuple

from jobbot.testing.slack import content
from jobbot.testing.slack.model import File
from jobbot.testing.slack.objects import file_json
from jobbot.testing.slack.wire import Json, Refusal, required, structured, whole_number
from jobbot.testing.slack.workspace import Workspace

LARGEST_FILE = 1024**3
LONGEST_ALT_TEXT = 1000
KEPT_START = 1024  # bytes of a large file: enough to tell its type

_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


class Body(NamedTuple):
    """What is kept of an upload's bytes."""

    data: bytes
    length: int
    digest: str


def get_upload_url(slack: Workspace, args: Json) -> Json:
    name, length = required(args, "filename"), whole_number(args, "length")
    alt_text = args.get("alt_txt", "")
    if length <= 0:
        raise Refusal("invalid_arguments", "length must be greater than 0")
    if length > LARGEST_FILE:
        raise Refusal("file_upload_size_restricted")
    if len(alt_text) > LONGEST_ALT_TEXT:
        raise Refusal("alt_txt_too_large")
    file = File(slack.new_id("F"), name, length, title=name, alt_text=alt_text)
    slack.files[file.id] = file
    return {"file_id": file.id, "upload_url": f"{slack.url}/upload/{file.id}"}


async def read_body(slack: Workspace, file_id: str, chunks: AsyncIterable[bytes]) -> Body:
    """Read an upload, without ever holding a large one."""
    stated = slack.files[file_id].length if file_id in slack.files else 0
    kept = stated if stated <= slack.largest_kept else KEPT_START
    data, length, digest = bytearray(), 0, sha256()
    async for chunk in chunks:
        data += chunk[: kept - len(data)]
        length += len(chunk)
        digest.update(chunk)
    return Body(bytes(data), length, digest.hexdigest())


def receive(slack: Workspace, file_id: str, body: Body) -> None:
    file = slack.files.get(file_id)
    if file is None or file.completed:
        raise Refusal("file_not_found")
    if body.length != file.length:
        raise Refusal("invalid_arguments", "the body is not of the stated length")
    file.data, file.digest = body.data, body.digest


def complete_upload(slack: Workspace, args: Json) -> Json:
    entries = structured(args, "files", "invalid_arguments")
    if not entries or not isinstance(entries, list):
        raise Refusal("invalid_arguments", "missing required field: files")
    files = [_uploaded_file(slack, entry) for entry in entries]
    share = _sharing(slack, args, files)
    for file, entry in zip(files, entries, strict=True):
        file.completed, file.title = True, entry.get("title") or file.name
    slack.in_background(_process(slack, files, share))
    return {"files": [file_json(slack, file) for file in files]}


def info(slack: Workspace, args: Json) -> Json:
    file = slack.files.get(args.get("file", ""))
    if file is None or not file.completed:
        raise Refusal("file_not_found")
    return {"file": file_json(slack, file)}


def _uploaded_file(slack: Workspace, entry: Json) -> File:
    file = slack.files.get(entry.get("id", ""))
    if file is None or not file.data or file.completed:
        raise Refusal("file_not_found")
    return file


def _sharing(slack: Workspace, args: Json, files: list[File]) -> Callable[[], None] | None:
    """Checks now that the files may be posted, and returns the step that posts them."""
    if not args.get("channel_id"):
        return None
    channel = slack.joined_channel(args["channel_id"])
    if channel.archived:
        raise Refusal("is_archived")
    text, blocks = args.get("initial_comment", ""), list[Json]()
    if args.get("blocks") and not text:
        _, blocks = content.text_and_blocks(slack, args)

    def share() -> None:
        message = slack.draft(channel.id, text, blocks, thread_ts=args.get("thread_ts"))
        message.files = files
        for file in files:
            file.shares.append(message)
        slack.post(message)

    return share


async def _process(slack: Workspace, files: list[File], share: Callable[[], None] | None) -> None:
    await asyncio.sleep(slack.processing_delay)
    for file in files:
        file.mimetype = _mimetype(file)
    if share:
        share()


def _mimetype(file: File) -> str:
    for signature, mimetype in _SIGNATURES.items():
        if file.data.startswith(signature):
            return mimetype
    # A name alone does not make a picture.
    by_name = mimetypes.guess_type(file.name)[0]
    trusted = by_name and by_name not in content.INLINE_IMAGE_TYPES
    return str(by_name) if trusted else "application/octet-stream"
