import os

import pytest
from hypothesis import settings

from tests import postgres
from tests.virtual_time import VirtualClock, VirtualTimeLoop, hold_time_for_databases

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories(config, item):
    return {"virtual": VirtualTimeLoop}


@pytest.fixture(autouse=True)
def _databases_hold_time(monkeypatch):
    hold_time_for_databases(monkeypatch)


@pytest.fixture
def clock():
    return VirtualClock()


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")


@pytest.fixture(scope="session")
def postgres_server():
    if postgres.programs() is None and not os.environ.get("CI"):
        pytest.skip("Postgres is not installed")
    with postgres.postgres_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    return postgres.new_database(postgres_server)


@pytest.fixture
def database(request, tmp_path):
    """A value for JOBBOT_DATABASE, of the kind that --database names."""
    if request.config.getoption("database") == "sqlite":
        return tmp_path / "jobbot.db"
    if request.node.get_closest_marker("sqlite_only"):
        pytest.skip("it is about the SQLite file")
    return request.getfixturevalue("postgres_url")
