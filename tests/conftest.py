import pytest
from hypothesis import settings

from tests.virtual_time import VirtualClock, VirtualTimeLoop, hold_time_for_sqlite

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories(config, item):
    return {"virtual": VirtualTimeLoop}


@pytest.fixture(autouse=True)
def _sqlite_holds_time(monkeypatch):
    hold_time_for_sqlite(monkeypatch)


@pytest.fixture
def clock():
    return VirtualClock()
