"""`jobbot demo`: the real bot on the stand-ins, shown as a chat page or as a printed tour."""

from jobbot.demo.page.server import serve_demo
from jobbot.demo.tour import play_tour

__all__ = ["play_tour", "serve_demo"]
