"""Watches and jobs to word, and what the Slack stand-in makes of the result."""

from collections import Counter

from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Watch
from jobbot.slack.render.phrases import RenderContext
from jobbot.testing.slack import content
from jobbot.testing.slack.model import TEAM_URL, File
from jobbot.testing.slack.wire import walk
from jobbot.testing.slack.workspace import Workspace
from tests.backends.exchanges import BACKENDS
from tests.virtual_time import EPOCH

CONTEXT = RenderContext(BACKENDS, TEAM_URL, EPOCH)
KEY = JobKey("runpod", "ep", "7f3a91c2-1b4d-4e6f-8a90-0c1d2e3f4a5b-u1")


def job_showing(snapshot, key=KEY, **more):
    return Job(key, EPOCH, EPOCH, state=snapshot.state, snapshot=snapshot, **more)


def watch_of(*jobs, **more):
    usual = {"owner": "U1", "mentions": ("U1",), "asked_in": "C1", "channel": "C1"}
    tally = Counter(job.state for job in jobs)
    return Watch("w1", EPOCH, jobs[0].key, tally=tally, **usual | more)


def posted(draft):
    """The message that people see. Raises Refusal where Slack would."""
    slack = Workspace(lambda: EPOCH, scopes=())
    slack.names["U1"] = "ada"
    for node in walk(draft.blocks):
        if file_id := node.get("slack_file", {}).get("id"):
            slack.files[file_id] = File(file_id, "picture.png", 1, mimetype="image/png")
    body = {"text": draft.text, "blocks": draft.blocks}
    return slack.draft("C1", *content.text_and_blocks(slack, body))
