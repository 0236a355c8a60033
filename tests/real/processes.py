"""Start programs, and wait for what they do in real time."""

import contextlib
import os
import socket
import subprocess
import time

PATIENCE = 60


@contextlib.contextmanager
def process(command, log, env=None):
    """Run a command in the log's folder, with none of the caller's settings or keys."""
    env = {"PATH": os.environ["PATH"], "PYTHONUNBUFFERED": "1"} | (env or {})
    with log.open("w") as output:
        child = subprocess.Popen(command, cwd=log.parent, env=env, stdout=output, stderr=output)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def wait_for(look):
    """Call `look` until it returns something, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"nothing came in {PATIENCE} s"
        time.sleep(0.2)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port, child, log):
    def is_open():
        assert child.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(is_open)
