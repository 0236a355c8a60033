"""Posting, editing and deleting messages."""

from jobbot.testing.slack import content, reading
from jobbot.testing.slack.model import TEAM_URL, Channel, Message
from jobbot.testing.slack.objects import message_json
from jobbot.testing.slack.wire import Json, Refusal, flag, required, walk
from jobbot.testing.slack.workspace import Workspace

LONGEST_EDIT = 4_000


def post_message(slack: Workspace, args: Json) -> Json:
    channel = _writable_channel(slack, args)
    text, blocks = content.text_and_blocks(slack, args)
    _check_files_are_allowed(channel, text, blocks)
    metadata, warning = content.metadata_and_warning(args)
    root = channel.by_ts.get(args.get("thread_ts", ""))
    if root and root.thread_ts:
        raise Refusal("cannot_reply_to_message")
    thread_ts = root.ts if root else None
    link_names = flag(args, "link_names")
    message = slack.draft(channel.id, text, blocks, thread_ts=thread_ts, link_names=link_names)
    message.metadata = metadata
    _share_linked_files(slack, message)
    channel.shared_files |= _shown_files(blocks) | {file.id for file in message.files}
    slack.post(message)
    return _receipt(message) | {"message": message_json(slack, message)} | warning


def post_ephemeral(slack: Workspace, args: Json) -> Json:
    channel = _writable_channel(slack, args)
    user = required(args, "user")
    if user not in (channel.people or slack.users):
        raise Refusal("user_not_in_channel")
    text, blocks = content.text_and_blocks(slack, args)
    message = slack.draft(channel.id, text, blocks, thread_ts=args.get("thread_ts"))
    return {"message_ts": slack.post_ephemeral(user, message).ts}


def update(slack: Workspace, args: Json) -> Json:
    message = _own_message(slack, args, "cant_update_message")
    channel = slack.channels[message.channel]
    if channel.archived:
        raise Refusal("is_inactive")
    text, blocks = content.text_and_blocks(slack, args)
    _check_files_are_allowed(channel, text, blocks)
    if len(text) > LONGEST_EDIT:
        raise Refusal("msg_too_long")
    metadata, warning = content.metadata_and_warning(args)
    message.metadata = metadata or message.metadata
    # Only a new post shares a file (slackapi/java-slack-sdk#1441).
    message.broken = _shown_files(blocks) - channel.shared_files
    slack.edit(message, text, blocks)
    return _receipt(message) | {"text": text, "message": message_json(slack, message)} | warning


def delete(slack: Workspace, args: Json) -> Json:
    message = _own_message(slack, args, "cant_delete_message")
    slack.delete(message)
    return _receipt(message)


def _writable_channel(slack: Workspace, args: Json) -> Channel:
    target = args.get("channel")
    channel = slack.visible_channel(slack.bot_dm(target) if target in slack.users else target)
    if channel.archived:
        raise Refusal("is_archived")
    if not channel.has_bot and "chat:write.public" not in slack.scopes:
        raise Refusal("not_in_channel")
    return channel


def _own_message(slack: Workspace, args: Json, otherwise: str) -> Message:
    message = slack.visible_channel(args.get("channel")).by_ts.get(required(args, "ts"))
    if message is None:
        raise Refusal("message_not_found")
    if not message.from_bot:
        raise Refusal(otherwise)
    return message


def _shown_files(blocks: list[Json]) -> set[str]:
    return {node["slack_file"].get("id") for node in walk(blocks) if "slack_file" in node}


def _check_files_are_allowed(channel: Channel, text: str, blocks: list[Json]) -> None:
    links = reading.links(blocks + reading.as_blocks(text))
    has_files = _shown_files(blocks) or any(url.startswith(f"{TEAM_URL}files/") for url in links)
    if channel.forbids_files and has_files:
        raise Refusal("slack_connect_file_link_sharing_blocked")


def _share_linked_files(slack: Workspace, message: Message) -> None:
    # A permalink in blocks alone stays a plain link (slackapi/python-slack-sdk#1194).
    for url in reading.links(reading.as_blocks(message.text)):
        file = content.linked_file(slack, url)
        if file and file.completed and file not in message.files:
            message.files.append(file)
            file.shares.append(message)


def _receipt(message: Message) -> Json:
    return {"channel": message.channel, "ts": message.ts}
