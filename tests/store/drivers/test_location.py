import pytest

from jobbot import store
from jobbot.core.errors import NeedsAdmin
from jobbot.settings import Settings
from jobbot.store.copy_db import copy_database
from jobbot.store.drivers.location import described, sqlite_path


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "database",
    [
        "host=db user=ada password=hunter2",
        "dbname = jobs",
        "Server=db;User Id=ada;Password=hunter2",
        "postgres:/ada:hunter2@db/jobs",
        "postgresql//ada:hunter2@db/jobs",
        "postgresql+asyncpg://ada:hunter2@db/jobs",
        '"postgresql://ada:hunter2@db/jobs"',
        "postgresql+asyncpg//ada:hunter2@localhost/db",
        "pstgresql//ada:hunter2@localhost/db",
        "postgres/ada:hunter2@localhost/db",
        "ada:hunter2@db",
        "a:b/hunter2@db",
        "10.0.0.5:5432",
        "sqlite:///jobbot.db",
        "file:jobbot.db?mode=rwc",
        ":memory:",
        "${DATABASE_URL}",
    ],
)
async def test_what_was_not_meant_as_a_file_is_refused_and_not_repeated(database, tmp_path):
    attempts = store.check, store.open_driver, lambda source: copy_database(source, "new.db")
    for attempt in attempts:
        with pytest.raises(NeedsAdmin, match="must be a file's path") as refusal:
            await attempt(database)
        assert "hunter2" not in f"{refusal.value} {described(database)}"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["jobs", "postgres/a.db", "C:\\bot\\a.db", "./a=b:c", "/a@b/c.db"])
def test_a_path_is_taken_as_written(path):
    assert sqlite_path(path).name == described(path).rpartition("/")[2]


async def test_a_file_that_already_has_such_a_name_still_opens(tmp_path):
    async with store.open_store("old.db") as opened, opened.transaction() as db:
        await db.receipts.add("kept", 1)
    name = "host=db password=hunter2"
    (tmp_path / "old.db").rename(name)
    assert "hunter2" not in await store.check(name)
    async with store.open_store(name) as opened:
        assert await opened.read.receipts.has("kept")


@pytest.mark.parametrize(
    ("url", "passwords"),
    [
        ("postgresql://ada@db:5432/jobs", []),
        ("postgresql://ada:a%40b@db:5432/jobs", ["a%40b", "a@b"]),
        ("postgresql://ada:a?b/c@d@db:5432/jobs?sslmode=require", ["a?b/c@d"]),
        ("postgresql://db:5432/jobs?user=ada&password=a@b&sslpassword=c", ["a@b", "c"]),
    ],
)
def test_a_urls_passwords_are_secrets_and_are_left_out_of_its_name(url, passwords):
    assert described(url) == "postgresql://db:5432/jobs"
    assert Settings.from_env({"JOBBOT_DATABASE": url}).secrets == passwords


def test_a_libpq_strings_password_is_a_secret():
    assert Settings.from_env({"JOBBOT_DATABASE": "user=a password = 'b c'"}).secrets == ["b c"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:hunter2localhost:5432/db",
        "postgresql://ada:hunter2/db",
        "postgresql://ada:hunter2",
        "postgresql://ada:hunter2?x/db",
        "postgresql://ada@hunter2:localhost/db",
        "postgresql://ada:[hunter2]@127.0.0.1:1/db",
        "postgresql://ada:hunter2/x@127.0.0.1:1/db",
        "postgresql://ada:x@[hunter2@127.0.0.1:1/db",
    ],
)
async def test_a_malformed_url_is_called_so_and_not_repeated(url):
    for attempt in store.check, lambda source: copy_database(source, "new.db"):
        with pytest.raises(NeedsAdmin, match="the URL is malformed") as refusal:
            await attempt(url)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("place", ["db", "[::1]:5432/jobs", "a:5432,b:5433/jobs", "/jobs"])
def test_a_url_is_named_by_its_hosts_and_database(place):
    assert described(f"postgres://ada:hunter2@{place}?sslmode=require") == f"postgres://{place}"


def test_a_drives_colon_does_not_begin_a_password():
    assert described("C:\\Users\\ada@work\\a.db") == "C:\\Users\\ada@work\\a.db"
