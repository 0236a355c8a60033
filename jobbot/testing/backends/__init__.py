"""Loopback stand-ins that speak each backend's wire format and run planned jobs."""

from jobbot.testing.backends.job import Plan, StandInJob
from jobbot.testing.backends.scripted import Scripted
from jobbot.testing.backends.server import BackendStandIns

__all__ = ["BackendStandIns", "Plan", "Scripted", "StandInJob"]
