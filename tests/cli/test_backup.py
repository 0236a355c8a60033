import contextlib
import sqlite3

import pytest

from jobbot.store import backup


@pytest.fixture
def live(tmp_path):
    """A database of an old format, in use, whose latest row is only in its write-ahead log."""
    with contextlib.closing(sqlite3.connect(tmp_path / "jobbot.db")) as connection:
        connection.executescript(
            """PRAGMA journal_mode = WAL; CREATE TABLE watches (id);
               INSERT INTO watches VALUES ('saved'); BEGIN; INSERT INTO watches VALUES ('not')"""
        )
        yield tmp_path / "jobbot.db"


def watches(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT id FROM watches").fetchall()


def test_a_backup_is_private_and_waits_for_no_writer_and_changes_nothing(jobbot, live, tmp_path):
    before = {path: path.read_bytes() for path in (live, tmp_path / "jobbot.db-wal")}
    code, out, _ = jobbot("backup", "it's 100%?.db")
    assert (code, out) == (0, "Backed up jobbot.db to it's 100%?.db (0.0 MB).\n")
    (made,) = (path for path in tmp_path.iterdir() if not path.name.startswith("jobbot.db"))
    assert made.stat().st_mode & 0o777 == 0o600
    assert watches(made) == [("saved",)]
    assert {path: path.read_bytes() for path in before} == before


def test_an_existing_file_is_replaced_only_on_request(jobbot, live, tmp_path):
    (old := tmp_path / "old.db").write_text("old")
    assert "add --force" in jobbot("backup", "old.db")[2]
    assert old.read_text() == "old"
    assert jobbot("backup", "old.db", "--force")[0] == 0
    assert watches(old) == [("saved",)]


@pytest.mark.parametrize(
    ("target", "database", "advice"),
    [
        ("jobbot.db", "jobbot.db", "is the database"),
        ("jobbot.db-wal", "jobbot.db", "is the database"),
        ("jobbot.db", "link", "is the database"),
        ("link", "jobbot.db", "is the database"),
        (".", "jobbot.db", "is not a file"),
        ("no/backup.db", "jobbot.db", "that the folder exists"),
        ("backup.db", "typo.db", "no database at typo.db"),
        ("backup.db", "empty", "holds no jobbot data"),
        ("backup.db", "postgresql://ada:hunter2@127.0.0.1/jobs", "pg_dump"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(
    jobbot, live, tmp_path, target, database, advice
):
    (tmp_path / "link").symlink_to(live)
    (tmp_path / "empty").touch()
    before = set(tmp_path.iterdir())
    code, _, err = jobbot("backup", target, "--force", JOBBOT_DATABASE=database)
    assert code == 2
    assert advice in err
    assert "hunter2" not in err
    assert set(tmp_path.iterdir()) == before


def test_a_backup_that_fails_halfway_leaves_the_last_one(jobbot, live, tmp_path, monkeypatch):
    def fill_the_disk(source, copy):
        copy.write_text("half")
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(backup, "_copy", fill_the_disk)
    (old := tmp_path / "old.db").write_text("old")
    before = set(tmp_path.iterdir())
    assert "disk is full" in jobbot("backup", "old.db", "--force")[2]
    assert old.read_text() == "old"
    assert set(tmp_path.iterdir()) == before
