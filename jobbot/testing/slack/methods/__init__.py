"""The Web API methods, with the scope and the rate tier of each."""

from collections.abc import Callable
from typing import NamedTuple

from jobbot.testing.slack.methods import app, chat, conversations, files
from jobbot.testing.slack.wire import Json
from jobbot.testing.slack.workspace import Workspace

TIER_2, TIER_3, TIER_4, SEVERAL_HUNDRED = 20, 50, 100, 300


class Method(NamedTuple):
    """A Web API method's handler and requirements."""

    answer: Callable[[Workspace, Json], Json]
    per_minute: int
    scope: str = ""  # empty where none is needed, or where it depends on the conversation
    app_token: bool = False


METHODS = {
    "apps.connections.open": Method(app.open_connection, TIER_3, app_token=True),
    "auth.teams.list": Method(app.list_teams, TIER_2),
    "auth.test": Method(app.auth_test, SEVERAL_HUNDRED),
    "chat.delete": Method(chat.delete, TIER_3, "chat:write"),
    "chat.postEphemeral": Method(chat.post_ephemeral, TIER_4, "chat:write"),
    "chat.postMessage": Method(chat.post_message, SEVERAL_HUNDRED, "chat:write"),
    "chat.update": Method(chat.update, TIER_3, "chat:write"),
    "conversations.history": Method(conversations.history, TIER_3),
    "conversations.info": Method(conversations.info, TIER_3),
    "conversations.join": Method(conversations.join, TIER_3, "channels:join"),
    "conversations.list": Method(conversations.list_channels, TIER_2),
    "conversations.open": Method(conversations.open_direct, TIER_3, "im:write"),
    "conversations.replies": Method(conversations.replies, TIER_3),
    "files.completeUploadExternal": Method(files.complete_upload, TIER_4, "files:write"),
    "files.getUploadURLExternal": Method(files.get_upload_url, TIER_4, "files:write"),
    "files.info": Method(files.info, TIER_4, "files:read"),
    "users.info": Method(app.user_info, TIER_4, "users:read"),
    "users.lookupByEmail": Method(app.user_by_email, TIER_3, "users:read.email"),
    "views.publish": Method(app.publish_home, TIER_4),
}
