"""AceData's Nano Banana tasks. A task has no state: its `response` implies one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend, Limits
from jobbot.backends.envelope import (
    Envelope,
    Flag,
    Number,
    Seconds,
    Time,
    Word,
    epoch_time,
    seconds_between,
)
from jobbot.backends.extraction.ending import ending, reason_in
from jobbot.backends.extraction.errors import is_error
from jobbot.backends.extraction.metadata import metadata_of
from jobbot.backends.extraction.values import record, word
from jobbot.backends.extraction.walk import Contents
from jobbot.backends.wire import Exchange
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.snapshot import JobKey, Media, Snapshot, State

# As in AceData's SDK, one of these words in a response overrides every other sign of its state.
_STATES = {
    **dict.fromkeys(("queued", "pending"), State.QUEUED),
    **dict.fromkeys(("running", "processing", "in_progress"), State.RUNNING),
    **dict.fromkeys(("succeeded", "success", "completed", "complete"), State.SUCCEEDED),
    **dict.fromkeys(("failed", "failure", "error", "rejected"), State.FAILED),
    **dict.fromkeys(("cancelled", "canceled"), State.CANCELLED),
}


class Response(Envelope):
    """What the model has answered so far."""

    status: Word = ""
    state: Word = ""
    success: Flag = None
    data: Any = None
    error: Any = None
    message: Any = None


class Task(Envelope):
    """The reply to the action `retrieve`."""

    request: Any = None
    response: Annotated[Response, BeforeValidator(lambda value: value or {})] = Response()
    created_at: Time = None
    finished_at: Time = None
    elapsed: Seconds = None


class TaskList(Envelope):
    """The reply to the action `retrieve_batch`."""

    items: list[Any]  # read one by one, so that an unreadable task does not hide the others
    count: Number = None


class AceData(Backend):
    """Polls AceData's tasks, many in one request."""

    name = "acedata"
    title = "AceData"
    key_variable = "ACEDATACLOUD_API_TOKEN"
    url_variable = "ACEDATACLOUD_API_BASE_URL"
    default_url = "https://api.acedata.cloud"
    limits = Limits(per_second=5, at_once=4)
    batch_size = 50
    hook_id_paths = ("task_id", "id")
    aliases = (
        BackendAlias("acedata", name, "Nano Banana tasks on AceData", fallback="nano_banana"),
        BackendAlias("nanobanana", name, "the same as acedata", fallback="nano_banana"),
    )

    def probe(self) -> Exchange[None]:
        # Asked for alone, an unknown task is `{}`, which any server might send.
        yield from self.poll_many([self.key("", NO_SUCH_ID)])

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        task = yield from self._ask(action="retrieve", id=job.id)
        if not task:
            return None
        if not task.get("id"):
            raise TryLater("a reply with no task in it")
        replies.require_same_job(job, task["id"])
        return _snapshot(Task.read(task))

    def poll_many(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, Snapshot | None]]:
        ids = [job.id for job in jobs]
        # Without a limit, AceData's task APIs list 12.
        body = yield from self._ask(action="retrieve_batch", ids=ids, limit=len(ids))
        listed = TaskList.read(body)
        items = listed.items
        tasks = {str(task["id"]).lower(): task for task in map(record, items) if task.get("id")}

        # A missing task is unknown only if the list is complete, readable and the one we asked for.
        complete = len(tasks) == len(items) >= (listed.count or 0)
        absent_means_unknown = complete and tasks.keys() <= {job.id.lower() for job in jobs}
        snapshots: dict[JobKey, Snapshot | None] = {}
        for job in jobs:
            if task := tasks.get(job.id.lower()):
                with suppress(TryLater):
                    snapshots[job] = _snapshot(Task.read(task))
            elif absent_means_unknown:
                snapshots[job] = None
        return snapshots

    def _ask(self, **question: Any) -> Exchange[Mapping[str, Any]]:
        reply = yield self.build_request("POST", "/nano-banana/tasks", question)
        if reply.status in (400, 403, 404):
            self._raise_for_code(word(record(record(reply.json()).get("error")).get("code")))
        body = replies.read_job(self, reply)
        if body is None:  # an unknown task gets a 200, so a 404 is about the path
            raise TryLater(replies.complaint(reply))
        return body

    def _raise_for_code(self, code: str) -> None:
        if code == "used_up":
            raise replies.no_balance(self)
        if code == "disabled":
            raise NeedsAdmin(
                f"AceData has switched off the application of the key in {self.key_variable}. "
                "Turn it on in AceData's console, or ask their support."
            )
        if code in ("token_mismatched", "invalid_token", "token_expired"):
            raise replies.refused_key(self)
        if code in ("no_api", "api_not_implemented"):
            raise NeedsAdmin(f"AceData has no task API at that address. Check {self.url_variable}.")


def _snapshot(task: Task) -> Snapshot:
    response = task.response
    contents = Contents(response.data, links_are=Media.IMAGE)
    has_images = bool(contents.files.outputs)
    state = _state(response, finished=bool(task.finished_at), has_images=has_images)
    if not state.ended:
        note = reason_in({"error": response.error})
        return Snapshot(state=state, note=note, **metadata_of(task.request))
    error = response.error or response.message if state.failure else None
    ran_for = task.elapsed or seconds_between(task.created_at, task.finished_at)
    snapshot = ending(state, contents, error=error, request=task.request)
    return snapshot.model_copy(
        update={"ran_for": ran_for, "finished_at": epoch_time(task.finished_at)}
    )


def _state(response: Response, *, finished: bool, has_images: bool) -> State:
    error, success = response.error, response.success
    if stated := _STATES.get(response.status or response.state):
        return stated
    if isinstance(error, dict) and is_error(error):
        return State.FAILED
    if success is False:
        # Until it is finished, a task can recover from this by failing over.
        return State.FAILED if finished or has_images else State.RUNNING
    if success is True or has_images:
        return State.SUCCEEDED
    if finished and is_error(error):
        return State.FAILED
    # Waiting and working look alike. "Queued" would promise a start that we could never report.
    return State.RUNNING
