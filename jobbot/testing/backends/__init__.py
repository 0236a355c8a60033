"""Loopback stand-ins that speak each backend's wire format and act out planned jobs."""

from jobbot.demo.backends.job import StandInJob
from jobbot.demo.backends.plan import Plan
from jobbot.demo.backends.scripted import Scripted
from jobbot.demo.backends.server import BackendStandIns

__all__ = ["BackendStandIns", "Plan", "Scripted", "StandInJob"]
