"""Polls jobs at their backends and records what changed.

poller           runs one worker for each endpoint
endpoint_worker  takes the jobs that are due from its schedule, has them polled, reschedules them
poll_handler     one poll: asks the endpoint, records the answer, sends any cancel or retry
endpoint         makes the requests, within the endpoint's rate limit
poll_state       what is remembered of one job between polls
outage_detector  notices when all of a backend's polls fail
"""
