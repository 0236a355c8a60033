"""FineData's scraping jobs. A page's links are never fetched, and its headers never shown."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic import Field

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.envelope import (
    Envelope,
    Flag,
    Items,
    JobEnvelope,
    Nested,
    Text,
    Time,
    epoch_time,
    seconds_between,
)
from jobbot.backends.extraction.blobs import decode_blob
from jobbot.backends.extraction.ending import ending
from jobbot.backends.extraction.errors import is_error
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.values import clean, number, record
from jobbot.backends.extraction.walk import Contents
from jobbot.backends.wire import Exchange, Reply, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.snapshot import JobKey, Media, Output, Snapshot, State

_STATES = {
    "pending": State.QUEUED,
    "processing": State.RUNNING,
    "completed": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
}
_PRIVATE = re.compile("header|cookie", re.IGNORECASE)


class Data(Envelope, extra="allow"):
    """The forms of the page that the job asked for. Any others, such as `links`, are data."""

    markdown: Text = ""
    text: Text = ""
    screenshot: Any = None  # a link or base64


class Meta(Envelope, extra="allow"):
    """Details of the scrape."""

    block_reason: Text = ""
    screenshots: Items = ()


class Result(Envelope, extra="allow"):
    """The outcome of the scrape, which can be a failure though the job completed."""

    success: Flag = None
    status_code: Any = None  # the scraped site's
    tokens_used: Any = None  # the job's price, which is no part of the result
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
    data, meta = _filled(result.data), _filled(result.meta)
    if result.success and (number(result.status_code, 999) or 0) >= 300:
        meta["status_code"] = result.status_code
    others = {name: each for name, each in _filled(result).items() if not _PRIVATE.search(name)}
    values = others | data | ({"meta": meta} if meta else {})
    contents = Contents(values, links_are=None, files=_screenshots(result))
    pages = _pages(result)
    errors = [each for each in (job.error, result.error) if is_error(each)]
    has_result = pages or data or contents.files.outputs or result.success
    if state is State.FAILED or result.success is False or (errors and not has_result):
        state = State.FAILED
        errors += [] if result.error else [result.detail or _site_refusal(result)]
    # What was extracted, or why the scrape failed, matters more than the page.
    name, page = "", ""
    if pages and state is State.SUCCEEDED and "extract" not in data:
        name, page = pages.pop(0)
    snapshot = ending(state, contents, error=errors, text=page, text_name=name)
    files = Files(snapshot.outputs)
    for name, page in pages:
        files.add_output(Output(media=Media.TEXT, name=name, data=page.encode()))
    ran_for = seconds_between(job.created_at, job.completed_at)
    return snapshot.model_copy(
        update={
            "outputs": tuple(files.outputs),
            "ran_for": ran_for,
            "finished_at": epoch_time(job.completed_at),
        }
    )


def _site_refusal(result: Result) -> str | None:
    if result.meta.block_reason:
        return f"Blocked by the site: {result.meta.block_reason}"
    code = number(result.status_code, 999)
    return f"The site answered with HTTP {code:.0f}." if code else None


def _filled(part: Envelope) -> dict[str, Any]:
    """The fields that the model does not name. Those that the job did not ask for are blank."""
    return {name: value for name, value in (part.model_extra or {}).items() if value}


def _pages(result: Result) -> list[tuple[str, str]]:
    """A file name and the text for each form of the page, the most readable first."""
    forms = {"md": result.data.markdown, "txt": result.data.text, "html": result.body}
    return [(f"page.{extension}", clean(text)) for extension, text in forms.items() if text.strip()]


def _screenshots(result: Result) -> Files:
    files = Files()
    for place, each in enumerate((result.data.screenshot, *result.meta.screenshots)):
        if not isinstance(each, str):
            continue
        url, data = (each, None) if is_link(each) else ("", decode_blob(each))
        if url or data:
            files.add(url, data, "screenshot", Media.IMAGE, path=str(place))
    return files
