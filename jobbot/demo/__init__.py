"""Loopback stand-ins for Slack and the backends, and a chat page on top of them."""

from jobbot.demo.page.server import serve_demo
from jobbot.demo.tour import play_tour

__all__ = ["play_tour", "serve_demo"]
