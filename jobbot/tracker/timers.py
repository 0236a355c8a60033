"""Work that the passing of time makes due."""

from jobbot.background import forever
from jobbot.store import Topic
from jobbot.tracker import reviews
from jobbot.tracker.context import Context


class Timers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._bell = context.store.listen(Topic.TIMER)

    async def run(self) -> None:
        await forever(self._step)

    async def _step(self) -> None:
        store, now = self._context.store, self._context.clock()
        review_at = await store.read.watches.next_review()
        if review_at is not None and review_at <= now:
            async with self._context.change() as change:
                if watch := await change.db.watches.take_due_review(change.now):
                    await reviews.review(change, watch)
        else:
            await self._bell.wait(review_at and review_at - now)
