"""1,000 single jobs that end together in one channel."""

import time

from bench.load.figure import Figure
from bench.load.results import Results
from bench.load.stage import open_stage, until
from jobbot.testing.slack import Fault
from jobbot.testing.slack.stand_in import FAULT_RETRY_AFTER
from jobbot.testing.slack.wire import Json

JOBS = 1000
REFUSED_POSTS = (5, 15)  # counted from the jobs' end


class Warden:
    """Answers some posts with a 429, as jobbot paces itself too well to earn one."""

    def __init__(self) -> None:
        self.posts: list[float] = []

    def __call__(self, method: str, _: Json) -> Fault | None:
        if method != "chat.postMessage":
            return None
        self.posts.append(time.monotonic())
        return Fault.RATE_LIMIT if len(self.posts) in REFUSED_POSTS else None

    @property
    def heeded(self) -> int:
        waits = (self.posts[number] - self.posts[number - 1] for number in REFUSED_POSTS)
        return sum(wait >= FAULT_RETRY_AFTER for wait in waits)


async def measure() -> list[Figure]:
    async with open_stage(channels=1) as stage, stage.running():
        jobs, results = [stage.submit() for _ in range(JOBS)], Results(stage.slack)
        results.expect(jobs)
        await stage.watch_all(jobs)
        warden = stage.slack.fault = Warden()
        ended_at = time.time()
        for job in jobs:
            job.finish()
        await until(results.are_all_shown, "every result")
        refusals = sum(outcome == "ratelimited" for _, outcome in stage.slack.calls)
    last = max(results.shown_at.values()) - ended_at
    return [
        Figure(
            f"{JOBS:,} jobs that end together in one channel: the last result",
            f"{last:.0f} s, in {results.posts} posts",
            "≤ 60 s",
            last <= 60,
        ),
        Figure(
            "… 429s waited out",
            f"{warden.heeded} of {refusals}",
            "all",
            warden.heeded == refusals,
        ),
    ]
