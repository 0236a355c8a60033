"""Polls jobs at their backends and records what changed.

poller           runs one worker for each endpoint
endpoint_worker  takes the jobs that are due from its schedule, has them polled, reschedules them
poll_handler     one poll: asks the endpoint, records the answer, sends any cancel or retry
endpoint         makes the requests, within the endpoint's rate limit
poll_state       what is remembered of one job between polls
feed_poller      runs one lister for each source that a feed wants
lister           lists a source's jobs for its feeds, and checks on its workers
outage_detector  notices when all of a backend's polls and lists fail
sockets          keeps one socket open to each server that has one
socket_listener  turns what a socket says into earlier polls, and progress
rerun_sender     submits the new job for each press of Run again, at most once
"""
