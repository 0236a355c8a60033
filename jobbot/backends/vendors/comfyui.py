"""A team's own ComfyUI server. A job is in its queue, then in its history."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import Field

from jobbot.backends import replies
from jobbot.backends.base import Backend, Limits
from jobbot.backends.envelope import Envelope
from jobbot.backends.extraction.progress import queued_behind
from jobbot.backends.extraction.values import record
from jobbot.backends.variables import read_base_url
from jobbot.backends.vendors.comfyui_history import read_entry
from jobbot.backends.wire import Exchange, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, TryLater
from jobbot.core.snapshot import JobKey, Snapshot, State

_NO_SUCH_ROUTE = (404, 405)

QueueItem = Annotated[list[Any], Field(min_length=2)]  # its turn, its id, its workflow, ...


class Queue(Envelope):
    """The reply to `GET /queue`."""

    queue_running: list[QueueItem]
    queue_pending: list[QueueItem]


class ComfyUI(Backend):
    """Polls and cancels workflows, and lets their saved files be downloaded."""

    name = "comfyui"
    title = "ComfyUI"
    key_variable = url_variable = "COMFYUI_URL"
    limits = Limits(per_second=10, at_once=2)  # the server shares its process with the work
    batch_size = 20
    retention = "ComfyUI forgets every job when it restarts, and a waiting one that is cancelled."
    id_shape = re.compile(r"[A-Za-z0-9_-]+")
    job_path = re.compile(r"(?:/history|/api/history|/api/jobs)/(?P<id>[^/]+)(?:/cancel)?")
    hook_id_paths = ("prompt_id", "id")
    aliases = (BackendAlias("comfyui", name, "workflows on your ComfyUI server"),)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        return cls(base_url=read_base_url(env, cls.url_variable))

    @property
    def is_on(self) -> bool:
        return bool(self.base_url)

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {}

    def download_headers(self, url: str) -> Mapping[str, str] | None:
        return {} if url.startswith(f"{self.base_url}/view?") else None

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
        queue = Queue.read((yield from self._get("/queue")))
        running, pending = _ids_in_turn(queue.queue_running), _ids_in_turn(queue.queue_pending)
        waiting = {each: queued_behind(ahead) for ahead, each in enumerate(pending, len(running))}
        return waiting | dict.fromkeys(running, Snapshot(state=State.RUNNING))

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


def _ids_in_turn(items: list[QueueItem]) -> list[str]:
    """The ids in the order that they will run. The server lists them in the order of its heap."""
    in_turn = sorted(items, key=lambda item: item[0] if isinstance(item[0], int | float) else 0)
    return [str(item[1]) for item in in_turn]
