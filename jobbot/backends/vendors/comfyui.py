"""A team's own ComfyUI server. A job is in its queue, then in its history."""

import json
import re
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import Field

from jobbot.backends import lists, replies
from jobbot.backends.base import Backend, Limits
from jobbot.backends.envelope import Envelope
from jobbot.backends.extraction.progress import queued_behind
from jobbot.backends.extraction.values import line, record, unquoted
from jobbot.backends.values import (
    MOST_LISTED,
    JobList,
    ListedJob,
    Progressed,
    QueueChanged,
    QueueReport,
    Submission,
)
from jobbot.backends.variables import read_url_and_login
from jobbot.backends.vendors import comfyui_socket
from jobbot.backends.vendors.comfyui_graph import Graph, text_to_keep, with_new_seeds
from jobbot.backends.vendors.comfyui_history import (
    HistoryEntry,
    created_at,
    graph_in,
    read_entry,
    times_of,
)
from jobbot.backends.wire import Exchange, Reply, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, Mistake, TryLater
from jobbot.core.secrets import HIDDEN
from jobbot.core.snapshot import JobKey, Snapshot, State

NO_SEED = (
    "This workflow has no seed to change, so ComfyUI would answer from its cache and make "
    "nothing new."
)

_NO_SUCH_ROUTE = (404, 405)
# Each entry holds a whole workflow, so ask for more only if all of these are new.
_HISTORY_LENGTHS = (8, 64, MOST_LISTED)

QueueItem = Annotated[list[Any], Field(min_length=2)]  # its turn, its id, its workflow, ...


class Queue(Envelope):
    """The reply to `GET /queue`."""

    queue_running: list[QueueItem]
    queue_pending: list[QueueItem]

    @property
    def graphs(self) -> dict[str, Graph]:
        return {str(item[1]): graph_in(item) for item in self.queue_running + self.queue_pending}


class ComfyUI(Backend):
    """Polls, lists, cancels and submits workflows, and lets their saved files be downloaded."""

    name = "comfyui"
    title = "ComfyUI"
    key_variable = url_variable = "COMFYUI_URL"
    limits = Limits(per_second=10, at_once=2)  # the server shares its process with the work
    list_limits = Limits(per_second=4, at_once=1, burst=4)
    batch_size = 20
    costs_money = False
    how_to_sign_in = "Put user:password@ in COMFYUI_URL, or give the server a table with headers."
    retention = "ComfyUI forgets every job when it restarts, and a waiting one that is cancelled."
    id_shape = re.compile(r"[A-Za-z0-9_-]+")
    job_path = re.compile(r"(?:/history|/api/history|/api/jobs)/(?P<id>[^/]+)(?:/cancel)?")
    hook_id_paths = ("prompt_id", "id")
    aliases = (BackendAlias("comfyui", name, "workflows on your ComfyUI server"),)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        url, credentials = read_url_and_login(env, cls.url_variable)
        backend = cls(base_url=url)
        backend.credentials = credentials
        return backend

    @property
    def is_on(self) -> bool:
        return bool(self.base_url)

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {}

    @property
    def jobs_page(self) -> str:
        return self.base_url

    def download_headers(self, url: str) -> Mapping[str, str] | None:
        return self.headers if url.startswith(f"{self.base_url}/view?") else None

    def probe(self) -> Exchange[None]:
        yield from self._queue()

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        # In the other order, a job that finished between the two requests would be in neither.
        queue = yield from self._queue()
        return queue.get(job.id) or self._ending(job, (yield from self._get(f"/history/{job.id}")))

    def poll_many(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, Snapshot | None]]:
        """Poll with one read of the queue, which is large: it holds every workflow in full."""
        queue = yield from self._queue()
        snapshots: dict[JobKey, Snapshot | None] = {}
        for job in jobs:
            history = {} if job.id in queue else (yield from self._get(f"/history/{job.id}"))
            with suppress(TryLater):
                snapshots[job] = queue.get(job.id) or self._ending(job, history)
        return snapshots

    def scope(self, text: str) -> str:
        if text:
            raise Mistake(
                f"{self.title} has no endpoints.", hint="Give its name alone.", field="endpoint"
            )
        return ""

    def list_jobs(
        self, scope: str, since: float, known: Container[JobKey] = ()
    ) -> Exchange[JobList]:
        # In the other order, a job that finished between the two requests would be in neither.
        unfinished = self._unfinished((yield from self._whole_queue()))
        for length in _HISTORY_LENGTHS:
            history = yield from self._get(f"/history?max_items={length}")
            if history and not any(map(record, history.values())):
                raise lists.not_understood(self, "list of jobs")
            oldest = next(iter(history), "")
            is_cut = len(history) >= length and not (
                JobKey(self.name, "", oldest) in known or _ended_before(history[oldest], since)
            )
            if not is_cut:
                break
        ended = [
            self._listed_ending(self.key("", job_id), entry, known)
            for job_id, entry in history.items()
            if self.is_id(job_id) and not _ended_before(entry, since)
        ]
        return JobList((*ended, *(job for job in unfinished if job.key.id not in history)), is_cut)

    def read_queue(self, scope: str) -> Exchange[QueueReport]:
        queue = yield from self._whole_queue()
        running, waiting = len(queue.queue_running), len(queue.queue_pending)
        return QueueReport(running, waiting, self._unfinished(queue))

    def read_inputs(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, str]]:
        graphs = (yield from self._whole_queue()).graphs
        return {job: text for job in jobs if (text := text_to_keep(graphs.get(job.id, {})))}

    def prepare_again(
        self, job: JobKey, new_id: str, seed: int | None, kept: str = ""
    ) -> Exchange[Submission]:
        history = yield from self._get(f"/history/{job.id}")
        graph = graph_in(HistoryEntry.read(history.get(job.id)).prompt) or record(unquoted(kept))
        if not graph:
            raise GiveUp(f"{self.title} no longer has this job's workflow.")
        if HIDDEN in json.dumps(graph):
            raise GiveUp("This workflow holds one of jobbot's own keys, so it cannot be copied.")
        to_run = graph if seed is None else with_new_seeds(graph, seed)
        if to_run is None:
            raise GiveUp(NO_SEED)
        # With no client_id, the socket tells onlookers of the job's progress.
        request = self._post("/prompt", {"prompt": to_run, "prompt_id": new_id})
        return Submission(request, self.key("", new_id), has_new_seed=seed is not None)

    def submit(self, submission: Submission) -> Exchange[JobKey]:
        reply = yield submission.request
        if reply.status == 400 and (cause := _node_error(reply)):
            raise GiveUp(f"{self.title} declined ({cause}).")
        return replies.read_submission(self, reply, "prompt_id")

    def socket_request(self) -> Request:
        # No clientId: to connect with another's would cut off that client's own socket.
        return Request("GET", f"ws{self.base_url[len('http') :]}/ws", self.headers)

    def read_frame(self, text: str) -> QueueChanged | Progressed | None:
        return comfyui_socket.read_frame(self, text)

    def cancel(self, job: JobKey) -> Exchange[None]:
        reply = yield self._post(f"/api/jobs/{job.id}/cancel", {})
        if reply.status in _NO_SUCH_ROUTE:
            yield from self._cancel_on_older_server(job)
        elif record(replies.read_action(self, reply)).get("cancelled") is False:
            raise GiveUp(replies.ALREADY_ENDED)

    def _cancel_on_older_server(self, job: JobKey) -> Exchange[None]:
        # Servers that have this route also honour the id in an interruption.
        honours_id = (yield self.build_request("GET", f"/api/jobs/{job.id}")).status == 200
        queue = yield from self._queue()
        if job.id not in queue:
            raise GiveUp(replies.ALREADY_ENDED)
        if queue[job.id].state is State.QUEUED:
            replies.read_action(self, (yield self._post("/queue", {"delete": [job.id]})))
            queue = yield from self._queue()
            if job.id not in queue:
                return
        if queue[job.id].state is not State.RUNNING:
            raise GiveUp("ComfyUI left the job in its queue.")
        if not honours_id and len(queue) > 1:
            raise GiveUp(
                "This ComfyUI may be too old to stop a job by its id, and other jobs are waiting, "
                "so it could stop the wrong one. Stop it in ComfyUI itself, or update the server."
            )
        replies.read_action(self, (yield self._post("/interrupt", {"prompt_id": job.id})))

    def _queue(self) -> Exchange[dict[str, Snapshot]]:
        """Every job that has not ended, by id."""
        queue = yield from self._whole_queue()
        running, pending = _ids_in_turn(queue.queue_running), _ids_in_turn(queue.queue_pending)
        waiting = {each: queued_behind(ahead) for ahead, each in enumerate(pending, len(running))}
        return waiting | dict.fromkeys(running, Snapshot(state=State.RUNNING))

    def _whole_queue(self) -> Exchange[Queue]:
        return Queue.read((yield from self._get("/queue")))

    def _unfinished(self, queue: Queue) -> tuple[ListedJob, ...]:
        by_state = {State.RUNNING: queue.queue_running, State.QUEUED: queue.queue_pending}
        return tuple(
            ListedJob(self.key("", str(item[1])), created_at(item), state)
            for state, items in by_state.items()
            for item in _in_turn(items)
            if self.is_id(str(item[1]))
        )

    def _listed_ending(self, key: JobKey, entry: Any, known: Container[JobKey]) -> ListedJob:
        created, _ = times_of(entry)
        if key not in known:
            with suppress(TryLater):  # one odd entry must not hide the others
                snapshot = read_entry(entry, self.base_url)
                return ListedJob(key, created, snapshot.state, snapshot)
        return ListedJob(key, created)

    def _get(self, path: str) -> Exchange[Mapping[str, Any]]:
        body = replies.read_job(self, (yield self.build_request("GET", path)))
        if body is None:  # an unknown job gets a 200, so a 404 is about the address
            raise TryLater(f"HTTP 404, so {self.url_variable} may not be a ComfyUI server")
        return body

    def _post(self, path: str, body: Mapping[str, Any]) -> Request:
        return self.build_request("POST", path, body)

    def _ending(self, job: JobKey, history: Mapping[str, Any]) -> Snapshot | None:
        if not history:
            return None
        if job.id not in history:
            raise TryLater("a reply about another job")
        return read_entry(history[job.id], self.base_url)


def _node_error(reply: Reply) -> str:
    """Why the first node failed validation, which the reply's own message leaves out."""
    with suppress(TryLater):
        for node in map(record, record(record(reply.json()).get("node_errors")).values()):
            if isinstance(errors := node.get("errors"), list) and errors:
                error = record(errors[0])
                parts = (node.get("class_type"), error.get("message"), error.get("details"))
                return line(": ".join(filter(None, map(line, parts))))
    return ""


def _ended_before(entry: Any, since: float) -> bool:
    _, ended = times_of(entry)
    return ended is not None and ended < since


def _in_turn(items: list[QueueItem]) -> list[QueueItem]:
    """The items in the order that they will run. The server lists them in the order of its heap."""
    return sorted(items, key=lambda item: item[0] if isinstance(item[0], int | float) else 0)


def _ids_in_turn(items: list[QueueItem]) -> list[str]:
    return [str(item[1]) for item in _in_turn(items)]
