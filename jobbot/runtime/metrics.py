"""What /metrics shows. No label holds an id or a name, since the route is open."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()
_SECONDS = (0.05, 0.25, 1, 5, 20, 60, 300, 3600)

# These describe the whole database, and are read at each scrape.
WATCHES = Gauge("jobbot_watches", "Open watches.", registry=REGISTRY)
JOBS = Gauge("jobbot_jobs_polled", "Jobs that are being polled.", registry=REGISTRY)
BACKLOG = Gauge("jobbot_backlog", "Messages waiting for Slack.", ["work"], registry=REGISTRY)

# These describe this process.
POLLS = Counter("jobbot_polls", "Answers about a job.", ["answer"], registry=REGISTRY)
RATE_LIMITED = Counter("jobbot_rate_limited", "HTTP 429s received.", ["by"], registry=REGISTRY)
TRANSACTIONS = Counter("jobbot_transactions", "Transactions committed.", registry=REGISTRY)
BUGS = Counter("jobbot_bugs", "Unexpected errors that were survived.", registry=REGISTRY)
POLL_DELAY = Histogram(
    "jobbot_poll_delay_seconds",
    "From the last poll that saw a job unfinished to the one that saw it end.",
    buckets=_SECONDS,
    registry=REGISTRY,
)
POST_DELAY = Histogram(
    "jobbot_ending_delay_seconds",
    "From seeing a watch end to Slack taking its ending.",
    buckets=_SECONDS,
    registry=REGISTRY,
)

# Show each label from the start, at zero.
for _side in "backend", "slack":
    RATE_LIMITED.labels(_side)
for _answer in "seen", "missing", "fault":
    POLLS.labels(_answer)
