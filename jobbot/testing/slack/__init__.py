"""A strict stand-in for Slack on loopback: it refuses what Slack refuses, and fails on request."""

from jobbot.demo.slack.faults import Fault
from jobbot.demo.slack.model import File, Message
from jobbot.demo.slack.socket_mode import NotAcknowledged
from jobbot.demo.slack.stand_in import SlackStandIn

__all__ = ["Fault", "File", "Message", "NotAcknowledged", "SlackStandIn"]
