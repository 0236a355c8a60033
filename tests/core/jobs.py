"""Jobs for the tests of the rules, built by the rules themselves."""

from jobbot.core.job_rules import asked_for, observe
from jobbot.core.run_times import Expectations
from jobbot.core.snapshot import JobKey, Snapshot, State

KEY = JobKey("runpod", "sdxl", "job-1")
START = 1_000_000.0
NO_RUN_TIMES = Expectations()


def after(job, *polls, at=START, expecting=NO_RUN_TIMES):
    """The job after these polls. A bare state stands for a snapshot with only that state."""
    for poll in polls:
        job = observe(job, Snapshot(state=poll) if isinstance(poll, State) else poll, expecting, at)
    return job


def seen(*polls, key=KEY, **when):
    """A job that Ada asked for at START, after these polls."""
    return after(asked_for(key, None, "ada", START), *polls, **when)
