import asyncio

from jobbot.core.clock import DAY
from jobbot.runtime.tasks import steady_time
from jobbot.store import open_store

SLOW_QUERY = """WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 100000)
                SELECT count(*) FROM c"""


async def test_timers_still_run_after_years():
    await asyncio.sleep(400 * DAY)
    before = steady_time()
    await asyncio.sleep(1)
    assert round(steady_time() - before, 3) == 1


async def test_time_stands_still_while_the_database_works(database):
    async with asyncio.timeout(0.001), open_store(str(database)) as store:
        assert (await store.read.jobs._run_long(SLOW_QUERY))[0][0] == 100_000
        assert steady_time() == 0
