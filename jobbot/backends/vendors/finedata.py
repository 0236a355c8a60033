"""FineData's scraping jobs. Only named fields are read: the rest holds cookies and links."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic import Field

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.envelope import Envelope, Flag, Items, JobEnvelope, Nested, Text, Time
from jobbot.backends.extraction.blobs import decode_blob
from jobbot.backends.extraction.failures import is_error
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.outputs import failed, succeeded
from jobbot.backends.extraction.values import clean, number, record, seconds_between
from jobbot.backends.extraction.walk import Sifted, as_json
from jobbot.backends.wire import Exchange, Reply, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.snapshot import JobKey, Media, Snapshot, State

_STATES = {
    "pending": State.QUEUED,
    "processing": State.RUNNING,
    "completed": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
}


class Data(Envelope):
    """The forms of the page that the job asked for."""

    markdown: Text = ""
    text: Text = ""
    extract: Any = None
    screenshot: Any = None  # a link or base64


class Meta(Envelope):
    """Details of the scrape."""

    block_reason: Text = ""
    screenshots: Items = ()


class Result(Envelope):
    """The outcome of the scrape, which can be a failure though the job completed."""

    success: Flag = None
    status_code: Any = None  # the scraped site's
    body: Text = ""
    data: Nested[Data] = Data()
    meta: Nested[Meta] = Meta()
    error: Any = None
    detail: Any = None


class Job(JobEnvelope):
    """The reply to `GET /api/v1/async/jobs/<id>`."""

    id: Any = Field(None, alias="job_id")
    result: Nested[Result] = Result()
    error: Any = None
    created_at: Time = None
    completed_at: Time = None


class FineData(Backend):
    """Polls and cancels FineData's jobs."""

    name = "finedata"
    title = "FineData"
    key_variable = "FINEDATA_API_KEY"
    url_variable = "FINEDATA_API_URL"
    default_url = "https://api.finedata.ai"
    job_path = re.compile(r"/api/v1/async/jobs/(?P<id>[^/]+)")
    aliases = (BackendAlias("finedata", name, "FineData scraping jobs"),)

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {**super().default_headers, "x-api-key": self.api_key}

    def probe(self) -> Exchange[None]:
        reply = yield self._request("GET", NO_SUCH_ID)
        if not _rejects_id(reply):
            replies.require_unknown_job(self, reply)

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request("GET", job.id)
        body = None if _rejects_id(reply) else replies.read_envelope(self, reply, Job, job)
        return _snapshot(body) if body else None

    def cancel(self, job: JobKey) -> Exchange[None]:
        replies.require_cancelled(self, (yield self._request("DELETE", job.id)), _STATES)

    def _request(self, method: str, job_id: str) -> Request:
        return self.build_request(method, f"/api/v1/async/jobs/{quote(job_id, safe='')}")


def _rejects_id(reply: Reply) -> bool:
    """Whether FineData's validation refused the id in the path, so that no job can have it."""
    problems = record(reply.json()).get("detail") if reply.status == 422 else None
    places = [record(each).get("loc") for each in problems] if isinstance(problems, list) else []
    return any(isinstance(place, list) and "path" in place for place in places)


def _snapshot(job: Job) -> Snapshot:
    state = replies.read_state(_STATES, job.status)
    if state not in (State.SUCCEEDED, State.FAILED):
        return Snapshot(state=state)
    result = job.result
    ending = _page(result)
    has_error = is_error(job.error) or is_error(result.error)
    has_page = ending.outputs or ending.text or result.success
    if state is State.FAILED or result.success is False or (has_error and not has_page):
        ending = failed(job.error, result.error or result.detail or _site_refusal(result))
    return ending.model_copy(update={"ran_for": seconds_between(job.created_at, job.completed_at)})


def _site_refusal(result: Result) -> str | None:
    if result.meta.block_reason:
        return f"Blocked by the site: {result.meta.block_reason}"
    code = number(result.status_code, 999)
    return f"The site answered with HTTP {code:.0f}." if code else None


def _page(result: Result) -> Snapshot:
    forms = [("md", result.data.markdown), ("txt", result.data.text), ("html", result.body)]
    extension, text = next(((kind, text) for kind, text in forms if text.strip()), ("json", ""))
    text = clean(text)
    if result.data.extract:  # it comes first, since the person asked for these fields
        text = f"{as_json(Sifted(result.data.extract).data, indented=True)}\n\n{text}"
    return succeeded(_screenshot(result), text, extension, if_empty="The page had no content.")


def _screenshot(result: Result) -> Files:
    screenshot = result.data.screenshot or next(iter(result.meta.screenshots), None)
    files = Files()
    if isinstance(screenshot, str) and is_link(screenshot):
        files.add_link(screenshot, Media.IMAGE, "screenshot")
    elif isinstance(screenshot, str):
        files.add_bytes(decode_blob(screenshot) or b"", "screenshot")
    return files
