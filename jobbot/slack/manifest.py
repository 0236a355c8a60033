"""The Slack app's scopes and manifest. manifest.yml is this module's output."""

from collections.abc import Collection
from typing import Any
from urllib.parse import quote

import yaml

# Each scope, with what is lost without it.
SCOPES: dict[str, str] = {
    "commands": "/jobstatus and the message shortcut",
    "chat:write": "every card, reply and ending",
    "channels:join": "posting in a public channel without being invited",
    "im:write": "reaching a person by direct message where the bot cannot post",
    "files:write": "copying results into Slack",
    "files:read": "showing a picture once Slack has processed it",
    "channels:history": "posting only once in a public channel after a crash or time-out",
    "groups:history": "posting only once in a private channel after a crash or time-out",
    "im:history": "commands by direct message, and posting only once there",
    "mpim:history": "posting only once in a group message after a crash or time-out",
    "channels:read": "alerts, digests and search for jobs in public channels",
    "groups:read": "knowing whether the bot can post in a private channel",
    "im:read": "knowing whether the bot can post in a direct message",
    "mpim:read": "knowing whether the bot can post in a group message",
    "app_mentions:read": "commands by @jobbot, the only kind that works in threads",
    "users:read": "digests in a person's time zone, and recognizing colleagues on Enterprise Grid",
    "users:read.email": "naming a person by e-mail address in the API and webhooks",
}
# Without these the bot can do nothing. Scripts can start watches without `commands`.
REQUIRED_SCOPES = frozenset({"chat:write"})
# The first release did not ask for these, so an app without them is not faulty.
OPTIONAL_SCOPES = frozenset({"users:read.email"})
EVENTS = ("app_mention", "app_home_opened", "message.im")
GRANT_SCOPES = (
    "Paste the output of `jobbot manifest` into the app's App Manifest page and reinstall."
)


def missing_scopes(granted: Collection[str] | None) -> dict[str, str]:
    """Each scope that Slack says the bot token lacks, with a sentence on what that costs."""
    return {
        scope: f"The Slack app lacks the scope {scope}, which is needed for {feature}."
        for scope, feature in SCOPES.items()
        if granted is not None and scope not in granted
    }


def manifest(url: str | None = None) -> str:
    """The manifest as YAML: for Socket Mode or, given the bot's public address, for HTTP."""
    command: dict[str, Any] = {
        "command": "/jobstatus",
        "description": "Follow a job until it ends",
        "usage_hint": "<backend> <id> | list | help",
        "should_escape": True,
    }
    events: dict[str, Any] = {"bot_events": list(EVENTS)}
    interactivity: dict[str, Any] = {"is_enabled": True}
    if url:
        request_url = url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
        command["url"] = events["request_url"] = interactivity["request_url"] = request_url
    document = {
        "display_information": {
            "name": "jobbot",
            "description": "Follows slow jobs and posts their results or errors.",
        },
        "features": {
            "bot_user": {"display_name": "jobbot", "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [command],
            "shortcuts": [
                {
                    "name": "Watch this job",
                    "type": "message",
                    "callback_id": "watch_job",
                    "description": "Follow the jobs that this message names",
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": not url,
            "event_subscriptions": events,
            "interactivity": interactivity,
        },
    }
    return yaml.safe_dump(document, sort_keys=False)


def new_app_link(url: str | None = None) -> str:
    """A link that opens Slack's form for a new app, with the manifest filled in."""
    return f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(manifest(url), safe='')}"
