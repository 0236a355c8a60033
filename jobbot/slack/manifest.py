"""The Slack app's manifest. manifest.yml is this module's output."""

from typing import Any

import yaml

SCOPES = (
    "commands",  # /jobstatus and the message shortcut
    "chat:write",  # cards, replies and endings
    "channels:join",  # post in a public channel without being invited
    "im:write",  # reach a person where the bot cannot post
    "files:write",  # copy results into Slack
    "files:read",  # see that an upload is ready to show
    # Look for a message whose posting was cut off, so as not to post it twice.
    "channels:history",
    "groups:history",
    "im:history",
    "mpim:history",
    # Tell public channels from private ones, whose jobs are shown nowhere else.
    "channels:read",
    "groups:read",
    "im:read",
    "mpim:read",
    "app_mentions:read",  # @jobbot, for threads, where slash commands do not work
    "users:read",  # a person's time zone, for digests
)


def manifest(url: str | None = None) -> str:
    """For Socket Mode or, given the bot's public address, for signed HTTP."""
    command: dict[str, Any] = {
        "command": "/jobstatus",
        "description": "Follow a job until it ends",
        "usage_hint": "<backend> <id> | list | help",
        "should_escape": True,
    }
    events: dict[str, Any] = {"bot_events": ["app_mention", "app_home_opened"]}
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
