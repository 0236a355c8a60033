import asyncio
import contextlib
import contextvars

import pytest

from jobbot.store import open_store
from jobbot.store.drivers import LeaseLost
from jobbot.store.leases import serve
from tests.team import until


class Replica:
    def __init__(self, store):
        self.store, self.sessions = store, []
        self.task = asyncio.create_task(serve(store, self._work, self._nothing))

    @property
    def leases(self):
        return self.sessions[-1]

    async def _nothing(self):
        pass

    async def _work(self, leases):
        self.sessions.append(leases)
        self.context = contextvars.copy_context()
        await asyncio.Event().wait()

    def freeze(self, monkeypatch):
        thaw, beat = asyncio.Event(), self.store.read.replicas.beat

        async def frozen(replica):
            await thaw.wait()
            return await beat(replica)

        monkeypatch.setattr(self.store.read.replicas, "beat", frozen)
        return thaw


@pytest.fixture
async def replicas(postgres_url):
    async with contextlib.AsyncExitStack() as stack:
        pair = [Replica(await stack.enter_async_context(open_store(postgres_url))) for _ in "ab"]
        await asyncio.sleep(3)
        yield pair
        for replica in pair:
            replica.task.cancel()
            await asyncio.wait([replica.task])


async def test_each_lease_has_one_holder_and_the_work_is_shared_out(replicas):
    first, second = (replica.leases for replica in replicas)
    assert sorted(await asyncio.gather(first.claim("send"), second.claim("send"))) == [False, True]
    shares = [(first.is_our_share(f"{n}"), second.is_our_share(f"{n}")) for n in range(64)]
    assert set(shares) == {(True, False), (False, True)}
    await asyncio.sleep(60)
    assert [len(replica.sessions) for replica in replicas] == [1, 1]


async def test_a_clean_stop_frees_its_leases_at_once(replicas):
    assert await replicas[0].leases.claim("send")
    replicas[0].task.cancel()
    await asyncio.wait([replicas[0].task])
    assert await replicas[1].leases.claim("send")


async def test_a_frozen_replica_loses_its_leases_and_its_writes_are_refused(replicas, monkeypatch):
    frozen, other = replicas
    assert await frozen.leases.claim("send")
    thaw = frozen.freeze(monkeypatch)
    await asyncio.sleep(7)
    assert not await other.leases.claim("send")
    await asyncio.sleep(4)
    assert await other.leases.claim("send")

    async def write():
        async with frozen.store.transaction() as db:
            await db.receipts.add("stale", 1)

    with pytest.raises(LeaseLost):
        await asyncio.create_task(write(), context=frozen.context)
    assert not await other.store.read.receipts.has("stale")

    thaw.set()
    await until(lambda: len(frozen.sessions) == 2)
    await asyncio.create_task(write(), context=frozen.context)
    assert not await frozen.leases.claim("send")
