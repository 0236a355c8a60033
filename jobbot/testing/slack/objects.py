"""Messages, files and views as Slack writes them in replies and events."""

from jobbot.testing.slack.model import APP, BOT, BOT_USER, TEAM, File, Kind, Message
from jobbot.testing.slack.wire import Json
from jobbot.testing.slack.workspace import Workspace


def message_json(slack: Workspace, message: Message, *, all_metadata: bool = True) -> Json:
    body: Json = {"type": "message", "ts": message.ts, "user": message.user, "text": message.text}
    body["team"] = slack.users[message.user].team
    if message.from_bot:
        body |= {"bot_id": BOT, "app_id": APP}
    if message.blocks:
        body["blocks"] = message.blocks
    if message.files:
        body["files"] = [file_json(slack, file) for file in message.files]
    if message.metadata:
        type_alone = {"event_type": message.metadata["event_type"]}
        body["metadata"] = message.metadata if all_metadata else type_alone
    if message.thread_ts:
        body["thread_ts"] = message.thread_ts
    elif replies := slack.channels[message.channel].threads.get(message.ts):
        body |= {"thread_ts": message.ts, "reply_count": len(replies)}
    return body


def file_json(slack: Workspace, file: File) -> Json:
    shares: dict[str, dict[str, list[Json]]] = {}
    for message in file.shares:
        reach = "public" if slack.channels[message.channel].kind is Kind.PUBLIC else "private"
        share = {"ts": message.ts} | ({"thread_ts": message.thread_ts} if message.thread_ts else {})
        shares.setdefault(reach, {}).setdefault(message.channel, []).append(share)
    return {
        "id": file.id,
        "name": file.name,
        "title": file.title,
        "user": BOT_USER,
        "size": file.length,
        "mimetype": file.mimetype,
        "permalink": file.permalink,
        "shares": shares,
    }


def view_json(home: Message) -> Json:
    return {
        "id": f"V{home.only_for}",
        "type": "home",
        "team_id": TEAM,
        "app_id": APP,
        "bot_id": BOT,
        "hash": home.ts,
        "blocks": home.blocks,
    }
