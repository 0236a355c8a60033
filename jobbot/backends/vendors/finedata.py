"""FineData's scraping jobs. Only named fields are read: the rest holds cookies and links."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.extraction.blobs import decode_blob
from jobbot.backends.extraction.failures import is_error
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.outputs import failed, succeeded
from jobbot.backends.extraction.values import clean, number, record, seconds_between, word
from jobbot.backends.extraction.walk import Sifted, as_json
from jobbot.backends.wire import Exchange, Reply, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import JobKey, Media, Snapshot, State

_STATES = {
    "pending": State.QUEUED,
    "processing": State.RUNNING,
    "completed": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
}


class FineData(Backend):
    name = "finedata"
    title = "FineData"
    key_variable = "FINEDATA_API_KEY"
    url_variable = "FINEDATA_API_URL"
    default_url = "https://api.finedata.ai"
    job_path = re.compile(r"/api/v1/async/jobs/(?P<id>[^/]+)")
    aliases = (BackendAlias("finedata", name, "FineData scraping jobs"),)

    def probe(self) -> Exchange[None]:
        reply = yield self._request("GET", self.key("", NO_SUCH_ID))
        if not _rejects_id(reply):
            replies.require_unknown_job(self, reply)

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request("GET", job)
        body = None if _rejects_id(reply) else replies.read_job(self, reply)
        if body is None:
            return None
        replies.require_same_job(job, body.get("job_id"))
        return _snapshot(body)

    def cancel(self, job: JobKey) -> Exchange[None]:
        reply = yield self._request("DELETE", job)
        if word(record(replies.read_action(self, reply)).get("status")) in ("completed", "failed"):
            raise GiveUp("The job had already ended.")

    def _request(self, method: str, job: JobKey) -> Request:
        headers = {"Authorization": f"Bearer {self.api_key}", "x-api-key": self.api_key}
        url = f"{self.base_url}/api/v1/async/jobs/{quote(job.id, safe='')}"
        return Request(method, url, headers)


def _rejects_id(reply: Reply) -> bool:
    """A validation error located in the path: no job could have this id."""
    problems = record(reply.json()).get("detail") if reply.status == 422 else None
    places = [record(each).get("loc") for each in problems] if isinstance(problems, list) else []
    return any(isinstance(place, list) and "path" in place for place in places)


def _snapshot(body: Mapping[str, Any]) -> Snapshot:
    state = replies.read_state(_STATES, body.get("status"))
    if state not in (State.SUCCEEDED, State.FAILED):
        return Snapshot(state=state)
    result, error = record(body.get("result")), body.get("error")
    page = _page(result)
    errs = is_error(error) or is_error(result.get("error"))
    has_page = bool(page.outputs or page.text) or result.get("success") is True
    if state is State.FAILED or result.get("success") is False or (errs and not has_page):
        page = failed(error, _reason(result))
    ran_for = seconds_between(body.get("created_at"), body.get("completed_at"))
    return page.model_copy(update={"ran_for": ran_for})


def _reason(result: Mapping[str, Any]) -> Any:
    blocked_by = record(result.get("meta")).get("block_reason")
    code = number(result.get("status_code"), 999)
    return (
        result.get("error")
        or result.get("detail")
        or (isinstance(blocked_by, str) and blocked_by and f"Blocked by the site: {blocked_by}")
        or (code and f"The site answered with HTTP {code:.0f}.")
    )


def _page(result: Mapping[str, Any]) -> Snapshot:
    data = record(result.get("data"))
    forms = [("md", data.get("markdown")), ("txt", data.get("text")), ("html", result.get("body"))]
    texts = [(kind, text) for kind, text in forms if isinstance(text, str) and text.strip()]
    extension, text = texts[0] if texts else ("json", "")
    text = clean(text)
    if extract := data.get(
        "extract"
    ):  # first, since it is what the person asked to have picked out
        text = f"{as_json(Sifted(extract).data, indented=True)}\n\n{text}"
    return succeeded(_screenshot(result), text, extension, if_empty="The page had no content.")


def _screenshot(result: Mapping[str, Any]) -> Files:
    others = record(result.get("meta")).get("screenshots")
    first_other = others[0] if isinstance(others, list) and others else None
    screenshot = record(result.get("data")).get("screenshot") or first_other
    files = Files()
    if isinstance(screenshot, str) and is_link(screenshot):
        files.add_link(screenshot, Media.IMAGE, "screenshot")
    elif isinstance(screenshot, str):
        files.add_bytes(decode_blob(screenshot) or b"", "screenshot")
    return files
