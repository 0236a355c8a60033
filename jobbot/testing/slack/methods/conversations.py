"""Listing, reading, joining and opening conversations."""

from bisect import bisect_left, bisect_right
from decimal import Decimal, InvalidOperation
from itertools import islice

from jobbot.testing.slack.model import Channel, Kind, Message
from jobbot.testing.slack.objects import message_json
from jobbot.testing.slack.wire import Json, Refusal, flag, required, whole_number
from jobbot.testing.slack.workspace import Workspace

LARGEST_PAGE = 200  # Slack may send fewer than `limit`, so callers must follow the cursor
_KINDS = {"public_channel": Kind.PUBLIC, "private_channel": Kind.PRIVATE, "im": Kind.DIRECT}


def history(slack: Workspace, args: Json) -> Json:
    messages = _readable_channel(slack, args).top_level
    return _page(slack, args, messages, newest_first=True, default_limit=100)


def replies(slack: Workspace, args: Json) -> Json:
    channel = _readable_channel(slack, args)
    ts = required(args, "ts")
    root, thread = channel.by_ts.get(ts), channel.threads.get(ts, [])
    if root:
        first = message_json(slack, root, all_metadata=flag(args, "include_all_metadata"))
    elif thread:  # a deleted message leaves this behind to hold its replies
        first = {"type": "message", "subtype": "tombstone", "ts": ts, "thread_ts": ts}
    else:
        raise Refusal("thread_not_found")
    page = _page(slack, args, thread, newest_first=False, default_limit=1000)
    if not args.get("cursor"):
        page["messages"].insert(0, first)
    return page


def info(slack: Workspace, args: Json) -> Json:
    channel = slack.visible_channel(args.get("channel"))
    slack.require_scope(f"{channel.kind}:read")
    return {"channel": _channel_json(channel)}


def list_channels(slack: Workspace, args: Json) -> Json:
    if slack.grid.wide_install and not args.get("team_id"):
        raise Refusal("missing_argument")
    types = (args.get("types") or "public_channel").split(",")
    if not set(types) <= _KINDS.keys():
        raise Refusal("invalid_types")
    kinds = [_KINDS[name] for name in types]
    for kind in kinds:
        slack.require_scope(f"{kind}:read")
    visible = [
        channel
        for channel in slack.channels.values()
        if channel.kind in kinds and (channel.has_bot or channel.kind is Kind.PUBLIC)
    ]
    start = whole_number(args, "cursor")
    stop = start + min(whole_number(args, "limit", 100), LARGEST_PAGE)
    # Slack filters a page after cutting it, so a page may be short and yet not the last.
    page = [c for c in visible[start:stop] if not (c.archived and flag(args, "exclude_archived"))]
    return {
        "channels": [_channel_json(channel) for channel in page],
        "response_metadata": {"next_cursor": str(stop) if stop < len(visible) else ""},
    }


def join(slack: Workspace, args: Json) -> Json:
    channel = slack.visible_channel(args.get("channel"))
    if channel.kind is not Kind.PUBLIC:
        raise Refusal("method_not_supported_for_channel_type")
    if channel.archived:
        raise Refusal("is_archived")
    channel.has_bot = True
    return {"channel": _channel_json(channel)}


def open_direct(slack: Workspace, args: Json) -> Json:
    user = required(args, "users")
    if user not in slack.users:
        raise Refusal("user_not_found")
    return {"channel": {"id": slack.bot_dm(user)}}


def _readable_channel(slack: Workspace, args: Json) -> Channel:
    channel = slack.joined_channel(args.get("channel"))
    slack.require_scope(f"{channel.kind}:history")
    return channel


def _page(
    slack: Workspace, args: Json, messages: list[Message], *, newest_first: bool, default_limit: int
) -> Json:
    start, stop = 0, len(messages)
    inclusive = flag(args, "inclusive")
    if oldest := _bound(args, "oldest", "invalid_ts_oldest"):
        start = (bisect_left if inclusive else bisect_right)(messages, oldest, key=_ts)
    if latest := _bound(args, "latest", "invalid_ts_latest"):
        stop = (bisect_right if inclusive else bisect_left)(messages, latest, key=_ts)
    if cursor := _bound(args, "cursor", "invalid_cursor"):  # the ts that this page begins with
        if newest_first:
            stop = min(stop, bisect_right(messages, cursor, key=_ts))
        else:
            start = max(start, bisect_left(messages, cursor, key=_ts))

    indexes = range(start, stop)[:: -1 if newest_first else 1]
    now = slack.clock()
    readable = (messages[index] for index in indexes if messages[index].readable_at <= now)
    limit = max(1, min(whole_number(args, "limit", default_limit), LARGEST_PAGE))
    all_metadata = flag(args, "include_all_metadata")
    page = [message_json(slack, m, all_metadata=all_metadata) for m in islice(readable, limit)]
    following = next(readable, None)
    return {
        "messages": page,
        "has_more": following is not None,
        "response_metadata": {"next_cursor": following.ts if following else ""},
    }


def _bound(args: Json, name: str, error: str) -> Decimal:
    try:
        return Decimal(str(args.get(name) or 0))
    except InvalidOperation:
        raise Refusal(error) from None


def _ts(message: Message) -> Decimal:
    return Decimal(message.ts)


def _channel_json(channel: Channel) -> Json:
    common = {"id": channel.id, "is_archived": channel.archived}
    if channel.kind is Kind.DIRECT:
        return common | {"is_im": True, "user": channel.people[0]}
    return common | {
        "name": channel.name,
        "is_channel": True,
        "is_im": False,
        "is_mpim": False,
        "is_private": channel.kind is Kind.PRIVATE,
        "is_member": channel.has_bot,
    }
