"""A small queue in place of RunPod's hosted one, with the SDK's real workers behind it.

The queue adds a job's id and state. Its `output` and `error` are whatever the worker posted.
"""

import contextlib
import json
import queue
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.real.processes import process

HANDLER = Path(__file__).with_name("handler.py")
ENDPOINTS = "plain", "streaming"  # a worker's handler is either a generator or not


class Queue(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.waiting = {endpoint: queue.SimpleQueue() for endpoint in ENDPOINTS}
        self.jobs = {}
        self.chunks = {}

    def submit(self, endpoint, task, **inputs):
        job_id = f"{uuid.uuid4()}-u1"
        self.jobs[job_id], self.chunks[job_id] = {"status": "IN_QUEUE"}, []
        self.waiting[endpoint].put({"id": job_id, "input": {"task": task} | inputs})
        return job_id

    def status(self, job_id):
        return {"id": job_id} | self.jobs[job_id]

    def stream(self, job_id):
        # The state is read first, so that no chunk can follow a final one.
        state, chunks = self.jobs[job_id]["status"], self.chunks[job_id]
        return {"status": state, "stream": [chunks.pop(0) for _ in range(len(chunks))]}

    def take(self, endpoint):
        with contextlib.suppress(queue.Empty):
            job = self.waiting[endpoint].get(timeout=1)
            self.jobs[job["id"]] = {"status": "IN_PROGRESS"}
            return job

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a worker that was stopped
            super().handle_error(request, address)


class Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        match urlsplit(self.path).path.split("/")[1:]:
            case [endpoint, "take"]:
                job = self.server.take(endpoint)
                self.answer(200 if job else 204, job)
            case [_, "status", job_id] if job_id in self.server.jobs:
                self.answer(200, self.server.status(job_id))
            case [_, "stream", job_id] if job_id in self.server.jobs:
                self.answer(200, self.server.stream(job_id))
            case _:
                self.answer(404, {"status": 404, "title": "Not Found", "detail": "job not found"})

    def do_POST(self):
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        match urlsplit(self.path).path.split("/")[1:]:
            case [_, "output", job_id]:
                # A progress note brings its own status.
                state = "FAILED" if "error" in posted else "COMPLETED"
                self.server.jobs[job_id] = {"status": state} | posted
            case [_, "chunk", job_id]:
                self.server.chunks[job_id].append(posted)
        self.answer(200, {})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def queue_with_workers(folder):
    with Queue() as server, contextlib.ExitStack() as stack:
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        for endpoint in ENDPOINTS:
            # The worker fills in $ID, and appends to a query that it expects to be there.
            env = {
                "RUNPOD_POD_ID": "worker-1",
                "RUNPOD_WEBHOOK_GET_JOB": f"{server.url}/{endpoint}/take?gpu=none",
                "RUNPOD_WEBHOOK_POST_OUTPUT": f"{server.url}/{endpoint}/output/$ID?gpu=none",
                "RUNPOD_WEBHOOK_POST_STREAM": f"{server.url}/{endpoint}/chunk/$ID?gpu=none",
                # The system checks connect to a public address.
                "RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true",
                "RUNPOD_SKIP_GPU_CHECK": "true",
            }
            command = [sys.executable, HANDLER, endpoint]
            stack.enter_context(process(command, folder / f"worker-{endpoint}.log", env))
        yield server
