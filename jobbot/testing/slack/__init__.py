"""A strict stand-in for Slack on loopback: it refuses what Slack refuses, and fails on request."""

from jobbot.testing.slack.model import File, Message
from jobbot.testing.slack.socket_mode import NotAcknowledged
from jobbot.testing.slack.stand_in import SlackStandIn
from jobbot.testing.slack.wire import Fault

__all__ = ["Fault", "File", "Message", "NotAcknowledged", "SlackStandIn"]
