"""A Postgres server and a PgBouncer of our own, in a temporary folder and on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


def programs() -> Path | None:
    """The folder with Postgres's server programs, if they are installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(each).resolve().parent for each in found if each), None)


@contextlib.contextmanager
def postgres_server() -> Iterator[str]:
    """Yields the URL of an empty database."""
    folder = programs()
    if folder is None:
        raise RuntimeError("Postgres is not installed. On Debian: apt-get install postgresql")
    user, port = _user(), _free_port()
    with tempfile.TemporaryDirectory(prefix="jobbot-postgres-") as home:
        if user:
            shutil.chown(home, user)

        def run(program: str, *words: str) -> None:
            command = [folder / program, "--pgdata", "data", *words]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=jobbot", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-c port={port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://jobbot@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@contextlib.contextmanager
def pgbouncer(url: str, mode: str) -> Iterator[str]:
    """Yields the URL of the same database, through a PgBouncer with default settings."""
    assert PGBOUNCER, "PgBouncer is not installed. On Debian: apt-get install pgbouncer"
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="jobbot-pgbouncer-") as home:
        Path(home).chmod(0o755)
        Path(home, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={urlsplit(url).port} user=jobbot\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\n"
        )
        command = [PGBOUNCER, "pgbouncer.ini"]
        with subprocess.Popen(command, user=_user(), cwd=home, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                yield f"postgresql://jobbot@127.0.0.1:{port}{urlsplit(url).path}"
            finally:
                process.kill()


def _user() -> str | None:
    return "nobody" if os.geteuid() == 0 else None  # neither server will run as root


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def psql(url: str, sql: str) -> str:
    folder = programs()
    assert folder
    command = [folder / "psql", "--no-psqlrc", "-At", "--dbname", url, "--command", sql]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def new_database(server_url: str) -> str:
    """The URL of another empty database on the same server."""
    name = f"test_{uuid.uuid4().hex}"
    psql(server_url, f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


def contents(url: str) -> bytes:
    """Every live row, with files as their own bytes. Dead rows are autovacuum's business."""
    tables = psql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'").split()
    rows = psql(url, " UNION ALL ".join(f"SELECT t::text FROM {table} t" for table in tables))
    files = (psql(url, f"SELECT encode(data, 'hex') FROM {each}") for each in ("outputs", "pieces"))
    return rows.encode() + bytes.fromhex("".join(files))
