"""The tables of feeds and of the jobs that they have dealt with.

feeds: id, channel, body (a Feed)
feed_jobs: feed_id, job_key, listed_at (when a list last held it, to within an hour)
    A row does not depend on its job's, so a job that was purged is not shown again
"""

from collections.abc import Collection, Iterator, Sequence

from jobbot.core.feed import Feed
from jobbot.core.snapshot import JobKey
from jobbot.store.drivers import Row, Table, Topic, marks
from jobbot.store.records import FEED, readable

KEYS_AT_ONCE = 200


class Feeds(Table):
    """Reads and writes those two tables."""

    async def all(self) -> list[Feed]:
        return _feeds(await self._run("SELECT id, body FROM feeds"))

    async def of_channel(self, channel: str) -> list[Feed]:
        return _feeds(await self._run("SELECT id, body FROM feeds WHERE channel = ?1", channel))

    async def get(self, feed_id: str) -> Feed | None:
        rows = await self._run("SELECT id, body FROM feeds WHERE id = ?1", feed_id)
        return next(iter(_feeds(rows)), None)

    async def save(self, feed: Feed, *, refresh: bool = False) -> None:
        """Store a feed. `refresh` has its source listed at once, or no longer if it is paused."""
        await self._run(
            "INSERT INTO feeds VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET body = ?3",
            feed.id,
            feed.channel,
            FEED.dump(feed),
        )
        if refresh:
            self._notify(Topic.FEED)

    async def remove(self, feed_id: str) -> None:
        await self._run_long("DELETE FROM feeds WHERE id = ?1", feed_id)
        self._notify(Topic.FEED)

    async def known(self, feed_id: str, keys: Collection[JobKey]) -> set[JobKey]:
        """Those of the jobs that the feed has shown or left out."""
        found = set[JobKey]()
        for page in _pages(keys):
            among = marks(2, len(page))
            sql = f"SELECT job_key FROM feed_jobs WHERE feed_id = ?1 AND job_key IN ({among})"
            found.update(map(JobKey.parse, await self._column(sql, feed_id, *page)))
        return found

    async def remember(self, feed_id: str, keys: Collection[JobKey], now: float) -> None:
        for page in _pages(keys):
            rows = ", ".join(f"(?1, ?{number}, ?2)" for number in range(3, len(page) + 3))
            await self._run(
                f"""INSERT INTO feed_jobs VALUES {rows}
                    ON CONFLICT (feed_id, job_key) DO UPDATE SET listed_at = ?2""",
                feed_id,
                now,
                *page,
            )

    async def forget(self, feed_id: str, before: float, keep: int) -> None:
        """Forget the jobs last listed before that time, but never the latest `keep`."""
        await self._run_long(
            f"""DELETE FROM feed_jobs WHERE feed_id = ?1 AND listed_at < ?2 AND listed_at < (
                    SELECT listed_at FROM feed_jobs WHERE feed_id = ?1
                    ORDER BY listed_at DESC LIMIT 1 OFFSET {keep - 1})""",
            feed_id,
            before,
        )


def _feeds(rows: Sequence[Row]) -> list[Feed]:
    feeds = readable(rows, lambda _, body: FEED.load(body), lambda row: f"feed {row[0]}")
    return sorted(feeds, key=lambda feed: feed.source)


def _pages(keys: Collection[JobKey]) -> Iterator[list[str]]:
    texts = list(map(str, keys))
    return (texts[start : start + KEYS_AT_ONCE] for start in range(0, len(texts), KEYS_AT_ONCE))
